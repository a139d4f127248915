import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

import om2
import small_models
import traced_models
from traced_models import random

IMAGES = {"x": random(2, 3, 6, 6)}


@pytest.fixture
def compiled(tmp_path):
    def compiled(model):
        om2.compile(model.SerializeToString(), tmp_path / "model.om2", targets="native")
        return tmp_path / "model.om2"

    return compiled


def with_wrong_weight(name):
    (right,) = (w for w in traced_models.network().graph.initializer if w.name == name)
    wrong = onnx.numpy_helper.to_array(right).copy()
    wrong.flat[3] += 1
    return traced_models.network(**{name: wrong})


def test_an_archive_agrees_with_its_model_whose_weights_are_elsewhere(compiled, tmp_path):
    archive, path = compiled(traced_models.network()), tmp_path / "export" / "model.onnx"
    path.parent.mkdir()
    onnx.save(traced_models.network(), path, save_as_external_data=True, size_threshold=256)
    comparison = om2.compare(path, archive, IMAGES)
    assert comparison.ok and comparison.first is None
    assert {tensor.name for tensor in comparison.tensors} >= {"active", "product", "soft", "y"}


@pytest.mark.parametrize(
    ("weight", "tensor", "nodes"),
    [
        ("w1", "active", ["conv_first", "mul_scaled", "relu_active"]),
        ("w2", "depthwise", ["conv_depthwise"]),
        ("w3", "pointwise", ["conv_pointwise"]),
        ("w4", "product", ["matmul_product"]),
        ("bias", "soft", ["add_shifted", "logsoftmax_soft"]),
        ("w5", "y", ["matmul_y"]),
    ],
)
def test_the_node_of_a_wrong_weight_is_named(compiled, weight, tensor, nodes):
    comparison = om2.compare(traced_models.network(), compiled(with_wrong_weight(weight)), IMAGES)
    assert not comparison.ok
    assert comparison.first.name == tensor
    assert [node.name for node in comparison.first.nodes] == nodes
    assert nodes[0] in str(comparison)


def test_masks_and_moved_scales_are_no_departure(compiled):
    model, inputs = traced_models.attention(), {"x": random(6, 8), "keep": np.tri(6, dtype=bool)}
    assert om2.compare(model.SerializeToString(), compiled(model), inputs).ok


def test_a_name_inside_a_function_is_not_taken_for_the_graphs_own(compiled):
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 21, "local": 1]>
        g (float[2, 8] x) => (float[2, 8] y) {
            a = local.Twice(x)
            t = Softmax <axis = 0> (a)
            y = Softmax(t)
        }
        <domain: "local", opset_import: ["": 21]>
        Twice (p) => (q) { t = Softmax(p) q = Softmax(t) }"""
    )
    comparison = om2.compare(model, compiled(model), {"x": random(2, 8)})
    assert comparison.ok
    assert [tensor.name for tensor in comparison.tensors] == ["a", "t", "y"]


@pytest.mark.parametrize("state", [{}, {"past": np.ones((2, 5), np.float32)}])
def test_both_engines_start_from_the_same_state(tmp_path, state):
    model = small_models.parse(
        """cache (float[b, 1] x, float[b, t] past) => (float[b, u] present) {
            joined = Concat<axis = 1>(past, x)
            present = Tanh(joined)
        }"""
    )
    om2.compile(model.SerializeToString(), tmp_path / "a.om2", state="past=present")
    comparison = om2.compare(model, tmp_path / "a.om2", {"x": random(2, 1)} | state)
    assert comparison.ok
    assert "present" in [tensor.name for tensor in comparison.tensors]


def test_a_missing_package_or_a_wrong_file_is_explained(compiled, tmp_path, monkeypatch):
    archive = compiled(traced_models.network())
    with pytest.raises(om2.FileError, match=r"absent\.onnx"):
        om2.compare(tmp_path / "absent.onnx", archive, IMAGES)
    with pytest.raises(om2.ModelError, match=r"model\.om2"):
        om2.compare(archive, archive, IMAGES)
    with pytest.raises(om2.ArgumentError, match="lacks the ONNX model's output"):
        om2.compare(traced_models.chain(["z"]), archive, IMAGES)
    with pytest.raises(om2.ArgumentError, match="tolerance is nan"):
        om2.compare(traced_models.network(), archive, IMAGES, tolerance=float("nan"))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(om2.UnsupportedError, match="pip install onnx onnxruntime"):
        om2.compare(traced_models.network(), archive, IMAGES)


def test_the_command_tells_by_its_status(compiled, tmp_path):
    def command(model, *flags):
        small_models.save(model, tmp_path / "model.onnx")
        words = [sys.executable, "-m", "om2", "compare", "model.onnx", "model.om2", *flags]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)

    compiled(traced_models.network())
    agreeing = command(traced_models.network(), "--dim", "batch=3")
    assert (agreeing.returncode, agreeing.stderr) == (0, "")
    assert "agree" in agreeing.stdout
    np.save(tmp_path / "x.npy", IMAGES["x"])
    departing = command(with_wrong_weight("w3"), "--input", "x=x.npy", "--json")
    assert departing.returncode == 1
    first = json.loads(departing.stdout)["first"]
    assert first["nodes"] == [{"name": "conv_pointwise", "type": "Conv"}]
    failing = command(traced_models.network(), "--input", "x=absent.npy")
    assert failing.returncode == 2
    assert "absent.npy" in failing.stderr
