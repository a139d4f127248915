import pytest

import small_models
from command_line import Program


@pytest.fixture
def om2(om2_program, tmp_path):
    return Program(om2_program, tmp_path)


@pytest.fixture
def dense(om2):
    om2.compile(small_models.dense())
    return om2.folder / "model.om2"
