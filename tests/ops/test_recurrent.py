"""RNN, GRU and LSTM with open steps and batch, and the attributes that the backend tests lack."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import om2

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
SIZE, HIDDEN = 5, 7
BOTH = {"direction": "bidirectional"}
LAYERS = [
    ("RNN", {**BOTH, "activations": ["LeakyRelu", "Softsign"], "activation_alpha": [0.3]}),
    ("GRU", {"direction": "reverse", "clip": 0.8}),
    ("GRU", {**BOTH, "linear_before_reset": 1}),
    ("LSTM", {**BOTH, "clip": 0.6}),
    (
        "LSTM",
        {
            "input_forget": 1,
            "activations": ["HardSigmoid", "Softplus", "ScaledTanh"],
            "activation_alpha": [0.3, 1.5],
            "activation_beta": [0.4, 0.7],
        },
    ),
]
RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.normal(scale=0.5, size=shape).astype(np.float32)


def layer_model(kind, attributes, directions):
    width = GATES[kind] * HIDDEN
    weights = {
        "w": floats(directions, width, SIZE),
        "r": floats(directions, width, HIDDEN),
        "b": floats(directions, 2 * width),
    }
    inputs, outputs = ["x", "w", "r", "b", "lengths", "h"], ["y", "last_h"]
    if kind == "LSTM":
        weights["p"] = floats(directions, 3 * HIDDEN)
        inputs, outputs = [*inputs, "h", "p"], [*outputs, "last_c"]
    graph = helper.make_graph(
        [helper.make_node(kind, inputs, outputs, hidden_size=HIDDEN, **attributes)],
        "layer",
        [
            helper.make_tensor_value_info("x", TensorProto.FLOAT, ["steps", "batch", SIZE]),
            helper.make_tensor_value_info("lengths", TensorProto.INT32, ["batch"]),
            helper.make_tensor_value_info("h", TensorProto.FLOAT, [directions, "batch", HIDDEN]),
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    return model.SerializeToString()


@pytest.mark.parametrize(("kind", "attributes"), LAYERS)
def test_agrees_with_onnx_runtime(kind, attributes, tmp_path):
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    model = layer_model(kind, attributes, directions)
    om2.compile(model, tmp_path / "model.om2", targets="native")
    ours, theirs = om2.load(tmp_path / "model.om2"), onnxruntime.InferenceSession(model)

    def feed(steps, lengths):
        return {
            "x": floats(steps, len(lengths), SIZE),
            "lengths": np.array(lengths, np.int32),
            "h": floats(directions, len(lengths), HIDDEN),
        }

    for inputs in (feed(1, [1]), feed(6, [6, 2, 0, 5])):
        for pair in zip(ours.run(inputs).values(), theirs.run(None, inputs), strict=True):
            np.testing.assert_allclose(*pair, atol=1e-5, strict=True)
    assert ours.run(feed(0, [0, 0]))["y"].shape == (0, directions, 2, HIDDEN)
    with pytest.raises(om2.RunError, match=kind):
        ours.run(feed(2, [3]))
