"""What all Python tests share: the build under test, its kernel cache, and `--full`."""

import os
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "dev"

# Through the environment as well, so that the processes which tests start see the same.
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = str(BUILD / "python")
os.environ["OM2_CACHE_DIR"] = str(BUILD / "kernel-cache")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked `full`")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_terminal_summary(terminalreporter):
    totals = defaultdict(Counter)
    for report in terminalreporter.getreports("passed"):
        for name, value in report.user_properties:
            if name == "tally":
                title, counts = value
                totals[title].update(counts)
    for title, counts in sorted(totals.items()):
        listed = ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
        terminalreporter.write_line(f"{title}: {listed}")


@pytest.fixture
def tally(record_property):
    """tally(title, counts) adds to totals that are printed at the end, across all workers."""
    return lambda title, counts: record_property("tally", (title, dict(counts)))


@pytest.fixture(scope="session")
def build_dir():
    return BUILD


@pytest.fixture(scope="session")
def om2_program():
    program = BUILD / "bin" / "om2"
    assert program.exists(), f"{program} is missing: run `cmake --build --preset dev`"
    return program
