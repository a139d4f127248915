import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import small_models

SCRIPT = """
import importlib.metadata, importlib.util, sys
import neighbour
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.capi import _pybind_state

assert __name__ == "__main__" and sys.argv[2:] == ["--flag"]
assert importlib.util.find_spec("onnxruntime")
assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
assert "onnxruntime" in importlib.metadata.packages_distributions()
session = onnxruntime.InferenceSession(sys.argv[1])
try:
    session.run(None, {"ids": [99]})
except InvalidArgument:
    print(onnxruntime.get_build_info().split()[0], session.run(None, {"ids": [1]})[0].shape)
assert "onnx" not in sys.modules
"""


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.fixture
def only_numpy(tmp_path):
    """A PYTHONPATH which, under `python -S`, has om2 and NumPy and nothing else."""
    (tmp_path / "site").mkdir()
    for folder in Path(np.__file__).parent.parent.glob("numpy*"):
        (tmp_path / "site" / folder.name).symlink_to(folder)
    return f"{os.environ['PYTHONPATH']}:{tmp_path / 'site'}"


def test_unchanged_script_with_and_without_the_real_package(tmp_path, only_numpy):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").touch()
    model = small_models.save(small_models.lookup(), tmp_path / "model.onnx")
    command = ["-m", "om2.ort", tmp_path / "script.py", model, "--flag"]
    for result in (python(*command), python("-S", *command, PYTHONPATH=only_numpy)):
        assert (result.stdout, result.stderr) == ("om2 (1, 16)\n", "")


def test_install_replaces_an_imported_package_and_keeps_its_tools():
    result = python(
        "-c",
        "import onnxruntime, om2.ort; om2.ort.install(); om2.ort.install()\n"
        "import onnxruntime; from onnxruntime.datasets import get_example\n"
        "print(onnxruntime is om2.ort, get_example('sigmoid.onnx')[-12:])",
    )
    assert (result.stdout, result.stderr) == ("True sigmoid.onnx\n", "")


def test_type_helper_without_the_real_package(only_numpy):
    code = (
        "import om2.ort; om2.ort.install()\n"
        "from onnxruntime.transformers.io_binding_helper import TypeHelper\n"
        "print(TypeHelper.ort_type_to_numpy_type('tensor(float)').__name__)"
    )
    result = python("-S", "-c", code, PYTHONPATH=only_numpy)
    assert (result.stdout, result.stderr) == ("float32\n", "")


def test_exit_status_and_misuse(tmp_path):
    (tmp_path / "failing.py").write_text("raise SystemExit(3)")
    assert python("-m", "om2.ort", tmp_path / "failing.py").returncode == 3
    assert "usage" in python("-m", "om2.ort").stderr
    assert "absent.py" in python("-m", "om2.ort", "absent.py").stderr
