import itertools

import pytest

import om2
import session_models
from small_models import save


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build(model or {name: model}, **options) gives an archive's path."""
    folder = tmp_path_factory.mktemp("archives")
    numbers = itertools.count()

    def build(models, **options):
        if not isinstance(models, dict):
            models = {models.graph.name: models}
        number = next(numbers)
        files = {name: save(m, folder / f"{name}{number}.onnx") for name, m in models.items()}
        om2.compile(files, folder / f"{number}.om2", targets="native", **options)
        return folder / f"{number}.om2"

    return build


@pytest.fixture(scope="session")
def attention_archive(build):
    return build(session_models.attention(), state=session_models.CACHE)


@pytest.fixture
def attention(attention_archive):
    return om2.load(attention_archive)


@pytest.fixture(scope="session")
def counter_archive(build):
    return build(session_models.counter(), state="sum=next")


@pytest.fixture
def counter(counter_archive):
    return om2.load(counter_archive)
