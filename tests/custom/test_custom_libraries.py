"""How libraries are built, stored, shared and unloaded."""

import json
import os
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import om2
import om2.ort

X = np.float32([1, 2, 3, 4])
STAMP = "main (float[4] x) => (float[4] y) { a = test.Stamp(x) y = test.Stamp(a) }"
SUMS = "main (float[4] x) => (float[4] y) { [sums] y = test.AddSums(x, t) }"
FILL = "main (float[4] x) => (float[4] y) { [filler] y = test.Fill(x) }"


def result(model):
    return model.run({"x": X})["y"]


def stored_libraries(archive):
    with zipfile.ZipFile(archive) as entries:
        return [entries.read(n) for n in entries.namelist() if n.startswith("data/custom_ops/")]


@pytest.fixture
def program(om2_program, tmp_path):
    def run(*arguments, status=0, **environment):
        done = subprocess.run(
            [om2_program, *arguments],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


def test_two_versions_of_a_library_run_side_by_side(source, build, library):
    symbols = subprocess.check_output(["readelf", "--dyn-syms", library("stamp_1")], text=True)
    assert "UNIQUE" in symbols or "WEAK" in symbols  # As g++ or clang++ would share them.
    first, second = (om2.load(build(source(STAMP), [name])) for name in ("stamp_1", "stamp_2"))
    assert_array_equal([result(first), result(second), result(first)], [X + 2, X + 4, X + 2])


def test_two_archives_share_a_library_and_keep_their_own_state(source, build):
    def loaded():
        stats = om2.stats().libraries
        return np.array([stats.count, stats.users])

    archives = [build(source(SUMS, t=table)) for table in (X, 10 * X)]
    before = loaded()
    first, second = map(om2.load, archives)
    assert_array_equal(loaded() - before, [1, 2])
    assert_array_equal([result(first), result(second)], [X + X.cumsum(), X + 10 * X.cumsum()])
    del first
    assert_array_equal(result(second), X + 10 * X.cumsum())
    del second
    assert_array_equal(loaded(), before)


def test_a_thousand_cycles_leak_nothing(source, build, build_dir):
    faulty = 'main (float[4] x) => (float[4] y) { y = test.Faulty<fault = "%s">(x) }'
    archives = [
        build(source(STAMP), ["stamp_1"]),
        build(source(STAMP), ["stamp_per_thread"]),
        build(source(SUMS, t=X)),
        build(source(faulty % "execute throws"), ["faulty_operators"]),
        build(source(faulty % "restore throws"), ["faulty_operators"]),
    ]
    gained = json.loads(subprocess.check_output([build_dir / "bin" / "custom_cycles", *archives]))
    assert gained.pop("heap") < 16 * 1000  # The smallest block, lost in each cycle, is 32 bytes.
    assert gained == {"loads": 4000, "runs": 3000, "descriptors": 0, "mappings": 0}


def test_threads_load_run_and_unload_at_once(source, build):
    archives = [build(source(STAMP), [name]) for name in ("stamp_1", "stamp_2")]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda archive: result(om2.load(archive)), 200 * archives))
    assert_array_equal(results, 200 * [X + 2, X + 4])


def test_only_the_libraries_used_are_stored_and_once_each(source, build):
    files = {"a": source(STAMP), "b": source(STAMP), "c": source(SUMS, t=X)}
    libraries = ["faulty_operators", "stamp_1", "test_operators", "stamp_1"]
    assert len(stored_libraries(build(files["a"], libraries))) == 1
    bundle = build(files, libraries)
    assert len(stored_libraries(bundle)) == 2
    outputs = [result(om2.load(bundle, model=name)) for name in files]
    assert_array_equal(outputs, [X + 2, X + 2, X + X.cumsum()])


def test_source_is_built_again_only_when_it_or_an_include_changes(
    source, build, tmp_path, monkeypatch
):
    folder = tmp_path / "it's a $(folder)"
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("fill.c"), folder)
    (folder / "main.c").write_text('#include "value.h"\n#include "fill.c"\n')
    compiler = tmp_path / "counting-c++"
    compiler.write_text('#!/bin/sh\necho "$@" >> "$0.log"\nexec c++ "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("OM2_CXX", str(compiler))
    monkeypatch.setenv("OM2_CACHE_DIR", str(tmp_path / "cache"))
    for value, builds in [(1, 1), (1, 1), (2, 2)]:
        (folder / "value.h").write_text(f"#define VALUE {value}\n")
        assert (result(om2.load(build(source(FILL), [folder / "main.c"]))) == value).all()
        assert Path(f"{compiler}.log").read_text().count("cpp-output") == builds


def test_the_archive_runs_without_the_source_and_without_a_compiler(source, program, tmp_path):
    (tmp_path / "ops.cpp").write_text(
        "#define STAMP 5\n" + Path(__file__).with_name("stamp.cpp").read_text()
    )
    printed = program("compile", source(STAMP), "--custom-ops", "ops.cpp", "-o", "a.om2")
    assert "ops.cpp" in printed and "libstdc++.so.6" in printed and "warning" not in printed
    (tmp_path / "ops.cpp").unlink()
    np.save(tmp_path / "x.npy", X)
    program("run", "a.om2", "--input", "x=x.npy", "-o", "y.npz", PATH="")
    assert_array_equal(np.load(tmp_path / "y.npz")["y"], X + 10)


def test_needs_are_checked_and_reported(source, build, fill, program, pytestconfig, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "helper.c").write_text("float helper(void) { return 6; }")
    flags = ["cc", "-shared", "-fPIC", "-I", pytestconfig.rootpath / "include"]
    subprocess.run([*flags, "helper.c", "-o", "lib/libhelper.so"], cwd=tmp_path, check=True)
    flags += [fill(VALUE="({ float helper(void); helper(); })"), "-Llib", "-lhelper"]
    subprocess.run([*flags, "-o", "libneedy.so"], cwd=tmp_path, check=True)
    found = {"LD_LIBRARY_PATH": str(tmp_path / "lib")}

    command = ["compile", source(FILL), "--custom-ops", "libneedy.so", "-o", "a.om2"]
    refusal = program(*command, status=1)
    assert "'libneedy.so'" in refusal and "install libhelper.so" in refusal
    assert "warning: 'libneedy.so' needs libhelper.so" in program(*command, **found)
    program("run", "a.om2", **found)
    refusal = program("run", "a.om2", status=1)
    assert "'filler'" in refusal and "'libneedy.so'" in refusal and "libhelper.so" in refusal

    subprocess.run([*flags, "-o", "libfinder.so", f"-Wl,-rpath,{tmp_path}/lib"], cwd=tmp_path)
    with pytest.warns(UserWarning, match=r"'libfinder\.so' needs libhelper\.so"):
        assert (result(om2.load(build(source(FILL), [tmp_path / "libfinder.so"]))) == 6).all()


def test_inspect_and_verify_list_and_check_but_run_nothing(source, build, fill, program, tmp_path):
    talker = fill()
    with talker.open("a") as file:
        file.write('#include <stdio.h>\n__attribute__((constructor)) void f() { puts("LOADED"); }')
    text = "main (float[4] x) => (float[4] y) { a = test.Fill(x) [sums] y = test.AddSums(a, t) }"
    archive = build(source(text, t=X), [talker, "test_operators"])
    assert "LOADED" in program("run", archive)
    listed = program("inspect", archive)
    assert all(word in listed for word in ("fill.c", "libtest_operators.so", "test.AddSums"))
    assert "LOADED" not in listed + program("verify", archive)
    libraries = json.loads(program("inspect", archive, "--json"))["models"][0]["custom_libraries"]
    assert [library["name"] for library in libraries] == ["fill.c", "libtest_operators.so"]
    assert libraries[1]["nodes"] == [
        {"name": "sums", "operator": "test.AddSums", "version": 1, "state_bytes": 16}
    ]

    for part in (stored_libraries(archive)[1], X.cumsum().tobytes()):
        damaged = archive.read_bytes().replace(part, part[:-1] + bytes([part[-1] ^ 1]))
        (tmp_path / "bad.om2").write_bytes(damaged)
        for command in ("verify", "run"):
            refusal = program(command, "bad.om2", status=1)
            assert "does not match its hash" in refusal and "LOADED" not in refusal


def test_the_onnx_runtime_interface_takes_a_library_and_sees_it_change(source, library, tmp_path):
    file, path = source(STAMP), tmp_path / "libstamp.so"
    options = om2.ort.SessionOptions()
    options.register_custom_ops_library(str(path))
    for version in (1, 2):
        shutil.copy(library(f"stamp_{version}"), path)
        (y,) = om2.ort.InferenceSession(file, options).run(None, {"x": X})
        assert_array_equal(y, X + 2 * version)
    with pytest.raises(Exception, match="shared library"):
        options.register_custom_ops_library("stamp.cpp")
