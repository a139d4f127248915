import itertools
from pathlib import Path

import pytest
from onnx import helper

import om2
import small_models


@pytest.fixture(scope="session")
def library(build_dir):
    """library(name) is the path of one that CMakeLists.txt builds."""
    return lambda name: build_dir / "lib" / f"lib{name}.so"


@pytest.fixture
def fill(tmp_path):
    """fill(file, MACRO=...) writes a C source with the operator of fill.c."""

    def write(file="fill.c", **macros):
        lines = [f"#define {name} {value}\n" for name, value in macros.items()]
        (tmp_path / file).write_text(
            "".join(lines) + Path(__file__).with_name("fill.c").read_text()
        )
        return tmp_path / file

    return write


@pytest.fixture
def source(tmp_path):
    """source(text, version, **weights) saves a model that imports the domain "test"."""
    numbers = itertools.count()

    def save(text, version=1, **weights):
        model = small_models.parse(text, **weights)
        model.opset_import.append(helper.make_opsetid("test", version))
        return small_models.save(model, tmp_path / f"model_{next(numbers)}.onnx")

    return save


@pytest.fixture
def build(library, tmp_path):
    """build(file, libraries, **options) compiles into a new archive, and gives its path."""
    numbers = itertools.count()

    def compile(file, libraries=("test_operators",), **options):
        archive = tmp_path / f"archive_{next(numbers)}.om2"
        paths = [library(name) if isinstance(name, str) else name for name in libraries]
        om2.compile(file, archive, custom_ops=paths, targets="native", **options)
        return archive

    return compile
