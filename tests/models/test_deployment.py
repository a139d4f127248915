"""What a machine that only runs archives needs: a small libom2.so, and no compiler."""

import re
import subprocess

import onnx

import om2
from mixed_graph import mixed_graph


def test_c_example_runs_with_no_compiler_on_the_path(build_c, archive, tmp_path):
    onnx.save(mixed_graph(20), tmp_path / "model.onnx")
    om2.compile(tmp_path / "model.onnx", archive, targets="native")
    command = [build_c("examples/run_model.c"), archive]
    printed = subprocess.check_output(command, env={"PATH": str(tmp_path / "nothing")}, text=True)
    assert om2.load(archive).outputs[0].name in printed


def test_runtime_is_small(build_dir, tmp_path):
    stripped = tmp_path / "libom2.so"
    subprocess.run(["strip", build_dir / "lib" / "libom2.so", "-o", stripped], check=True)
    assert stripped.stat().st_size < 1_500_000


def test_runtime_needs_none_of_the_compilers_libraries(build_dir):
    needed = subprocess.check_output(["ldd", build_dir / "lib" / "libom2.so"], text=True)
    assert "libc.so" in needed
    assert not re.findall(r"lib(?:protobuf|crypto|minizip|python)", needed)
