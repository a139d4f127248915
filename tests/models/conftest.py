import shutil

import pytest


@pytest.fixture
def archive(tmp_path):
    """A path in a folder that is emptied afterwards: pytest would keep gigabytes."""
    yield tmp_path / "model.om2"
    shutil.rmtree(tmp_path)
