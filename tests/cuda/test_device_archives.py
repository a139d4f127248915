"""Archives with code for a GPU: choosing the device, from Python, the program and C."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest

import om2
from command_line import Program
from small_models import WEIGHTS, assert_classifier, assert_dense, classifier, dense, rows, save


@pytest.fixture
def program(om2_program, tmp_path):
    np.save(tmp_path / "x.npy", rows(3))
    return Program(om2_program, tmp_path)


def test_the_default_is_the_cpu_unless_the_archive_is_for_cuda_alone(build, cuda, tmp_path):
    both, cuda_only = build(dense()), build(dense(), targets=cuda.target)
    for archive, device, expected in [
        (both, None, "cpu"),
        (both, "cpu", "cpu"),
        (both, "cuda:0", "cuda:0"),
        (both.read_bytes(), "cuda", "cuda:0"),
        (cuda_only, None, "cuda:0"),
    ]:
        model = om2.load(archive, device=device)
        assert model.device == expected
        assert_dense(model.run({"x": rows(3)}), rows(3))


def test_a_device_that_cannot_be_had(build, cuda):
    for targets, device, error, words in [
        ("native", "cuda", om2.TargetError, "--target cuda"),
        (cuda.target, "cpu", om2.TargetError, "--target"),
        (cuda.target, "cuda:99", om2.TargetError, "cuda:99"),
        (cuda.target, "cuda:-1", om2.ArgumentError, "cuda:-1"),
        (cuda.target, "tpu", om2.ArgumentError, "tpu"),
    ]:
        with pytest.raises(error, match=words):
            om2.load(build(dense(), targets=targets), device=device)


def test_a_bundle_with_external_weights(build, tmp_path):
    archive = build({"two": classifier(2), "three": classifier(3)}, external_weights=tmp_path)
    assert om2.list_models(archive) == ["two", "three"]
    for device in ("cpu", "cuda"):
        two, three = (om2.load(archive, model=name, device=device) for name in ("two", "three"))
        assert_classifier(two.run({"x": rows(3)}), rows(3), 2)
        assert_classifier(three.run({"x": rows(3)}), rows(3), 3)


WITHOUT_A_GPU = """
import sys, warnings, om2, om2.ort as ort
assert om2.load(sys.argv[1]).device == "cpu"
assert (ort.get_available_providers(), ort.get_device()) == (["CPUExecutionProvider"], "CPU")
with warnings.catch_warnings(record=True) as warned:
    session = ort.InferenceSession(sys.argv[2], providers=["CUDAExecutionProvider"])
assert session.get_providers() == ["CPUExecutionProvider"] and "CUDA" in str(warned[0].message)
try:
    om2.load(sys.argv[1], device="cuda")
except om2.TargetError as error:
    print(error)
"""


@pytest.mark.parametrize("lacking", ["back end", "driver or GPU"])
def test_a_machine_that_lacks_cuda(build, program, monkeypatch, lacking):
    archive, source = build(dense()), save(dense(), program.folder / "dense.onnx")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("OM2_CUDA_LIBRARY", raising=False)
    if lacking == "back end":
        monkeypatch.setenv("OM2_CUDA_LIBRARY", str(program.folder / "libom2_cuda.so"))
    text = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_A_GPU, archive, source], text=True
    )
    assert "cuda" in text.lower() and "\n  fix: " in text
    program.refuses("run", archive, "--device", "cuda", saying=[text.splitlines()[-1]])
    assert program.json("verify", archive)["ok"]
    assert "cuda" in program("inspect", archive)


def test_the_program(program, cuda):
    save(dense(), program.folder / "model.onnx")
    compiled = program.json("compile", "model.onnx", "--target", f"native,{cuda.target}")
    parts = [program.json("inspect", "model.om2", "--device", d) for d in ("cpu", "cuda")]
    whole, cpu, gpu = (report["models"][0] for report in (compiled, *parts))
    assert gpu["targets"] == [cuda.target] and whole["inputs"] == cpu["inputs"] == gpu["inputs"]
    assert sorted(cpu["targets"] + gpu["targets"]) == sorted(whole["targets"])
    for device in ("cpu", "cuda"):
        flags = ["model.om2", "--device", device, "--input", "x.npy"]
        report = program.json("run", *flags, "-o", "y.npz")
        assert report["target"].startswith("cuda") == (device == "cuda")
        assert_dense(dict(np.load(program.folder / "y.npz")), rows(3))
    assert program.json("bench", *flags, "--runs", "5")["runs"] == 5
    assert "matmul" in program("profile", *flags, "--runs", "2")
    program.refuses("run", "model.om2", "--device", "cuda:99", saying=["cuda:99"])


def test_inspect_shows_the_program_of_either_device(build, cuda, program):
    both, alone = build(dense()), build(dense(), targets=cuda.target)
    assert program.json("inspect", both)["device"] == "cpu"
    assert program.json("inspect", alone)["device"] == "cuda"
    chosen = program.json("inspect", both, "--device", "cuda")
    assert chosen["models"] == program.json("inspect", alone)["models"]
    assert not any(target["missing_features"] for target in chosen["targets"])
    assert "CPU" not in program("inspect", alone)
    shared = program.json("inspect", both, alone, "--device", "cuda")
    assert shared["weights"]["shared"] == shared["weights"]["count"] > 0
    assert list(shared["kernels"]) == ["cuda"]
    program("profile", both, "--device", "cuda", "--runs", "2", "-o", "trace.json")
    program("inspect", both, "--device", "cuda", "--html", "--profile", "trace.json", "-o", "page")
    program.refuses("inspect", alone, "--device", "cpu", saying=["no code for the device 'cpu'"])


def test_damage_to_what_the_gpu_gets_is_found(build, cuda, program):
    archive = build(dense(), targets=cuda.target)
    with zipfile.ZipFile(archive) as entries:
        names = [name for name in entries.namelist() if "constants" in name or "cubin" in name]
        contents = [entries.read(name) for name in names]
    assert len(contents) >= 2
    for content in contents:
        spoiled = content[:-1] + bytes([content[-1] ^ 1])
        (program.folder / "bad.om2").write_bytes(archive.read_bytes().replace(content, spoiled))
        program.refuses("verify", "bad.om2", saying=["damaged"])


def test_from_c(build, build_c):
    arguments = [build_c("tests/cuda/run_on_device.c"), build(dense()), "cuda:0"]
    output = subprocess.check_output(arguments, input=rows(3).tobytes())
    expected = np.maximum(rows(3) @ WEIGHTS, 0).ravel()
    np.testing.assert_allclose(np.frombuffer(output, np.float32), expected, rtol=1e-5, atol=1e-5)
