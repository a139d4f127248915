"""om2 with all passes, om2 without the optional ones and ONNX Runtime agree on random graphs.

A failure leaves its model in the test's folder; `-k 'seed_17]' --full` runs one seed again.
"""

import numpy as np
import onnx
import pytest
from graph_draft import allowed_error, unoptimised_session
from graph_steps import random_graph

import om2

QUICK, ALL = 24, 2000
OPTIMISED = 200  # The later graphs are built at -O0: the C++ compiler takes nearly all the time.
SEEDS = [
    pytest.param(seed, id=f"seed_{seed}", marks=[pytest.mark.full] if seed >= QUICK else [])
    for seed in range(ALL)
]


def differences(outputs, expected):
    found = []
    for (name, ours), theirs in zip(outputs.items(), expected, strict=True):
        if ours.shape != theirs.shape:
            found.append(f"{name} has the shape {ours.shape}, not {theirs.shape}")
        elif not np.all(np.abs(ours - theirs) <= allowed_error(theirs)):
            found.append(f"{name} is off by {np.abs(ours - theirs).max()}")
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed, tmp_path, tally, monkeypatch):
    if seed >= OPTIMISED:
        monkeypatch.setenv("OM2_CXXFLAGS", "-O0")
    monkeypatch.setenv("OM2_CXX", "clang++" if seed % 2 else "g++")
    model, feeds = random_graph(seed)
    source = tmp_path / "model.onnx"
    onnx.save(model, source)
    session = unoptimised_session(model)
    for skipped in ([], ["all"]):
        archive = tmp_path / "model.om2"
        summary = om2.compile(source, archive, targets="native", skip_passes=skipped)
        if not skipped:
            tally("Rewrites in random graphs", summary.rewrites)
        compiled = om2.load(archive)
        for binding, feed in enumerate(feeds):
            found = differences(compiled.run(feed), session.run(None, feed))
            assert not found, f"{source}, binding {binding}, skipping {skipped}"
