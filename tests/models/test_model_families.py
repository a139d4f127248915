"""The example and the benchmark of models that share an encoder, on small encoders."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import small_models


@pytest.fixture
def script(pytestconfig):
    def run(path, *arguments, **environment):
        command = [sys.executable, pytestconfig.rootpath / path, *arguments]
        return subprocess.check_output(command, env=os.environ | environment, text=True)

    return run


@pytest.fixture
def encoder(tmp_path):
    """16 MB of weights, which is well above what a process takes without them."""
    model = small_models.parse(
        """encoder (int64[batch, length] ids) => (float[batch, 64] pooler_output) {
            tokens = Gather(table, ids)
            pooler_output = ReduceMean<axes = [1], keepdims = 0>(tokens)
        }""",
        opset=17,
        table=np.random.default_rng(0).standard_normal((1 << 16, 64), np.float32),
    )
    return small_models.save(model, tmp_path / "encoder.onnx")


def test_the_example_serves_three_heads_on_one_encoder(script, archive):
    folder = archive.parent
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(folder / "empty")}
    text = script("examples/serve_heads.py", folder, "I forgot my password.", **offline)
    loaded, saved = map(float, re.search(r"Loaded (\S+) MB and saved (\S+) MB", text).groups())
    assert saved == pytest.approx(2 * loaded, rel=0.05)
    assert "password.  ->  account" in text


def test_a_family_takes_the_memory_and_the_disk_of_one(script, encoder, build_dir):
    options = ["--encoder", encoder, "--build", build_dir, "--count=3", "--shapes=1x128"]
    inside, external = map(json.loads, script("bench/sharing.py", "family", *options).splitlines())
    assert inside["disk_ratio"] > 2.9 and external["disk_ratio"] < 1.1
    for row in (inside, external):
        assert row["pss_ratio"] < 1.15
        assert row["kernels_that_all_run_at_one_address"] > 0


def test_processes_are_measured(script, encoder):
    row = json.loads(script("bench/sharing.py", "processes", "--encoder", encoder, "--count=2"))
    assert 0 < row["om2_pss_mb"] < row["onnxruntime_pss_mb"]
