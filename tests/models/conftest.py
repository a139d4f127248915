import shutil
import subprocess

import pytest


@pytest.fixture
def archive(tmp_path):
    """A path in a folder that is emptied afterwards: pytest would keep gigabytes."""
    yield tmp_path / "model.om2"
    shutil.rmtree(tmp_path)


@pytest.fixture(scope="session")
def build_c(pytestconfig, build_dir, tmp_path_factory):
    """Builds a C file of the repository as a user would: against libom2.so and nothing else."""

    def build(source):
        root, libraries = pytestconfig.rootpath, build_dir / "lib"
        program = tmp_path_factory.mktemp("c") / "program"
        flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-I", root / "include"]
        flags += ["-L", libraries, "-lom2", "-Xlinker", f"-rpath={libraries}"]
        subprocess.run(["cc", root / source, "-o", program, *flags], check=True)
        return program

    return build
