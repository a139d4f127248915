import os
import time

import numpy as np
import onnx
import pytest

import om2
import small_models
from om2 import _cache, ort
from small_models import WEIGHTS, assert_dense, rows


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    """An empty cache of models, beside the usual cache of built code."""
    monkeypatch.setattr(_cache, "_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch):
    calls = []
    monkeypatch.setattr(_cache, "compile", lambda *a, **k: calls.append(a) or om2.compile(*a, **k))
    return calls


def check(source, weights=WEIGHTS):
    y, a = ort.InferenceSession(source).run(None, {"x": rows(2)})
    assert_dense({"y": y, "a": a}, rows(2), weights)


def test_content_is_compiled_once_wherever_it_comes_from(tmp_path, compiles):
    model = small_models.dense()
    check(small_models.save(model, tmp_path / "one.onnx"))
    check(small_models.save(model, tmp_path / "another.onnx"))
    check(model.SerializeToString())
    assert len(compiles) == 1


@pytest.mark.parametrize("external", [False, True])
def test_new_weights_under_the_old_name_size_and_date(tmp_path, external):
    for weights in (WEIGHTS, -WEIGHTS):
        (tmp_path / "weights").unlink(missing_ok=True)
        options = {"save_as_external_data": external, "location": "weights", "size_threshold": 0}
        onnx.save(small_models.dense(weights), tmp_path / "model.onnx", **options)
        for file in (tmp_path / "model.onnx", *tmp_path.glob("weights")):
            os.utime(file, (0, 0))
        time.sleep(2 * _cache._SETTLED_NS / 1e9)  # Only then is a file's digest remembered.
        check(tmp_path / "model.onnx", weights)


def test_options_are_part_of_the_key():
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 5)
    ort.InferenceSession(small_models.dense().SerializeToString(), options)
    check(small_models.dense().SerializeToString())


def test_specialised_variants_are_cached_too(compiles):
    x, counts = np.ones((2, 3, 4), np.float32), []
    for _ in range(2):
        session = ort.InferenceSession(small_models.sum_over_given_axes().SerializeToString())
        for axis in (0, 2):
            np.testing.assert_array_equal(
                session.run(None, {"x": x, "axes": [axis]}), [x.sum(axis)]
            )
        counts.append(len(compiles))
    assert counts[0] == counts[1]


def test_damaged_cache_costs_only_time(models, compiles):
    source = small_models.dense().SerializeToString()
    check(source)
    for file in models.iterdir():
        file.write_bytes(file.read_bytes().replace(b"batch", b"botch"))
    assert ort.InferenceSession(source).get_inputs()[0].shape == ["batch", 8]
    check(source)
    assert len(compiles) == 2


def test_unusable_cache_costs_only_time(models):
    models.write_text("a file where the folder should be")
    check(small_models.dense().SerializeToString())
