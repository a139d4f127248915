import json
import os
import pty
import signal
import subprocess
import time

import pytest

import small_models
from small_models import BAD_MODELS, identities, save


@pytest.fixture
def source(tmp_path):
    return save(small_models.dense(), tmp_path / "model.onnx")


def test_summary_and_default_output(om2, tmp_path):
    (tmp_path / "mes modèles").mkdir()
    save(small_models.dense(), tmp_path / "mes modèles" / "réseau v1.2.onnx")
    summary = om2("compile", "mes modèles/réseau v1.2.onnx")
    assert (tmp_path / "mes modèles" / "réseau v1.2.om2").exists()
    for words in (
        "réseau v1.2.om2",
        "float32[batch, 8]",
        "float32[batch, 16]",
        "kernels",
        "x86-64",
    ):
        assert words in summary


def test_inspect_and_verify_agree_with_compile(om2):
    compiled = om2.compile(small_models.dense())
    inspected = om2.json("inspect", "model.om2")
    assert inspected["models"] == compiled["models"]
    assert inspected["archive_bytes"] == (om2.folder / "model.om2").stat().st_size
    assert inspected["targets"][0]["missing_features"] == []
    assert om2.json("verify", "model.om2")["ok"]
    assert "ok" in om2("verify", "model.om2")


@pytest.mark.parametrize(
    ("flags", "ranges"),
    [
        (["--shape", "a=b=2x3"], [(2, 2), (3, 3)]),
        (["--shape", "a=b=2,3"], [(2, 2), (3, 3)]),
        (["--shape", "a=b=[2, 3]"], [(2, 2), (3, 3)]),
        (["--shape", "a=b=-1x3", "--dim", "n=1..9"], [(1, 9), (3, 3)]),
        (["--dim", "n=2,max(p,q)=4..512"], [(2, 2), (4, 512)]),
        (["--dim", "n=2..", "--dim", "max(p,q)=7"], [(2, 2**31 - 1), (7, 7)]),
    ],
)
def test_shapes_and_dims(om2, flags, ranges):
    report = om2.compile(identities([("a=b", "float32", ["n", "max(p,q)"])]), *flags)
    axes = report["models"][0]["inputs"][0]["axes"]
    assert [(axis["min"], axis["max"]) for axis in axes] == ranges


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        (["--shape", "1x8"], "NAME=1x3x224x224"),
        (["--shape", "x=1xeight"], "x=1xeight"),
        (["--shape", "x=99999999999999999999x8"], "--shape"),
        (["--shape", "x=1x8", "--shape", "x=2x8"], "twice"),
        (["--shape", "nothing=1x8"], "nothing"),
        (["--dim", "batch"], "--dim"),
        (["--dim", ""], "--dim"),
        (["--dim", "batch=1,"], "--dim"),
        (["--dim", "batch=9..1"], "batch=9..1"),
        (["--dim", "nothing=1"], "nothing"),
        (["--gear", "batch=1..4"], "--gear"),
        (["--target", "z80"], "z80"),
        (["--skip-pass", "nothing"], "nothing"),
        (["--print-after", "nothing"], "nothing"),
        (["--frobnicate"], "om2 compile --help"),
        (["-o", "model.onnx"], "overwrite"),
        (["-o", "./model.onnx"], "overwrite"),
        (["-o", "no/such/folder.om2"], "no/such/folder.om2"),
        (["-o", "."], "not a plain file"),
    ],
)
def test_wrong_flags(om2, source, flags, saying):
    om2.refuses("compile", "model.onnx", *flags, saying=[saying])


@pytest.mark.parametrize("case", BAD_MODELS)
def test_bad_model_leaves_the_old_archive(om2, tmp_path, case):
    content, _, saying = BAD_MODELS[case]
    if content is not None:
        (tmp_path / "bad.onnx").write_bytes(content)
    (tmp_path / "old.om2").write_text("old")
    om2.refuses("compile", "bad.onnx", "-o", "old.om2", saying=saying)


def test_missing_compiler(om2, source, tmp_path):
    (tmp_path / "model.om2").write_text("old")
    empty = str(tmp_path / "empty")
    om2.refuses("compile", source, saying=["compiler"], PATH=empty, OM2_CACHE_DIR=empty)


def test_gear_adds_kernels_but_no_weights(om2):
    (plain,) = om2.compile(small_models.dense())["models"]
    (geared,) = om2.compile(small_models.dense(), "--gear", "batch=1", "--gear", "batch=64")[
        "models"
    ]
    assert geared["kernels"] > plain["kernels"]
    assert geared["weight_bytes"] == plain["weight_bytes"]


def test_print_after_and_keep_source(om2, source, tmp_path):
    flags = ["compile", source, "--target", "native", "--print-after", "all"]
    assert "matmul" in om2(*flags, "--keep-source", "source").lower()
    assert list((tmp_path / "source").rglob("*.cpp"))
    result = om2.run(*flags, "--json")
    assert "matmul" in result.stderr.lower()
    assert json.loads(result.stdout)["models"]


def test_progress_bar_on_a_terminal(om2, source):
    reader, terminal = pty.openpty()
    command = [om2.path, "compile", source, "--target", "native"]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        assert b"%" in os.read(reader, 4096)
    assert process.returncode == 0
    os.close(reader)
    os.close(terminal)


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_interruption_leaves_nothing_behind(om2, source, tmp_path, interruption):
    tools, scratch = tmp_path / "tools", tmp_path / "scratch"
    tools.mkdir()
    scratch.mkdir()
    (tmp_path / "model.om2").write_text("old")
    before = om2.files()
    environment = {"OM2_CXX": small_models.slow_compiler(tools), "TMPDIR": scratch}
    process = subprocess.Popen(
        [om2.path, "compile", source],
        env=os.environ | environment | {"OM2_CACHE_DIR": tools},
        preexec_fn=lambda: signal.signal(interruption, signal.SIG_DFL),
    )
    while not (tools / "started").exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(interruption)
    assert process.wait(timeout=30) == -interruption
    assert om2.files() == before
    assert list(scratch.iterdir()) == []


def test_control_characters_stay_off_the_terminal(om2, tmp_path):
    name = "x\x1b[2J\x07\r\x9b\x7fé"
    save(identities([(name, "float32", ["n\x1b"])]), tmp_path / "model.onnx")
    printed = [
        om2("compile", "model.onnx", "--target", "native", "--print-after", "all"),
        om2("inspect", "model.om2"),
        om2("run", "model.om2"),
        om2.refuses("run", "model.om2", "--shape", f"{name}=1x1", saying=[]),
    ]
    for text in printed:
        assert text.replace("\n", "").isprintable()
        assert "é" in text
    assert om2.json("inspect", "model.om2")["models"][0]["inputs"][0]["name"] == name


def test_help_and_version(om2):
    for command in ("compile", "run", "bench", "inspect", "verify"):
        assert command in om2("--help")
        assert f"Examples:\n  om2 {command} " in om2(command, "--help")
    assert om2("--version").startswith("om2 0.")
    assert om2.run().returncode == 2
    om2.refuses("compyle", saying=["compyle", "om2 --help"])
