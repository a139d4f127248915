"""A seeded graph of any size, of mixed operators on widths that keep changing."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

INPUT_WIDTH = 32


class _Builder:
    """Each step maps a [batch, length, width] value to another."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.width = INPUT_WIDTH

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [f"v{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def constant(self, value: Any) -> str:
        self.weights.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def weight(self, *shape: int, fan_in: int = 1) -> str:
        return self.constant((self.random.standard_normal(shape) / fan_in**0.5).astype(np.float32))

    def activate(self, x: str) -> str:
        return self.node(str(self.random.choice(["Relu", "Tanh", "Sigmoid", "Erf", "Abs"])), x)

    def change_width(self) -> int:
        old, self.width = self.width, int(self.random.integers(8, 96))
        return old

    def dense(self, x: str) -> str:
        old = self.change_width()
        x = self.node("MatMul", x, self.weight(old, self.width, fan_in=old))
        return self.activate(self.node("Add", x, self.weight(self.width)))

    def convolve(self, x: str) -> str:
        old = self.change_width()
        x = self.node("Transpose", x, perm=[0, 2, 1])
        x = self.node("Conv", x, self.weight(self.width, old, 3, fan_in=3 * old), pads=[1, 1])
        return self.node("Transpose", self.activate(x), perm=[0, 2, 1])

    def normalise(self, x: str) -> str:
        return self.node("LayerNormalization", x, self.weight(self.width), self.weight(self.width))

    def attend(self, x: str) -> str:
        scores = self.node("MatMul", x, self.node("Transpose", x, perm=[0, 2, 1]))
        scaled = self.node("Div", scores, self.constant(np.float32(self.width)))
        return self.node("MatMul", self.node("Softmax", scaled), x)

    def gate(self, x: str) -> str:
        mean = self.node("ReduceMean", x, axes=[int(self.random.integers(1, 3))])
        return self.node("Mul", self.node("Sub", x, mean), self.activate(x))

    def rotate(self, x: str) -> str:
        cut, axis = int(self.random.integers(1, self.width)), self.constant([2])
        head = self.node("Slice", x, self.constant([0]), self.constant([cut]), axis)
        tail = self.node("Slice", x, self.constant([cut]), self.constant([self.width]), axis)
        return self.node("Concat", self.node("Neg", tail), head, axis=2)


def mixed_graph(nodes: int) -> onnx.ModelProto:
    """At least `nodes` nodes from the input `x`, [batch, length, INPUT_WIDTH], to one output."""
    graph, value = _Builder(), "x"
    steps = [graph.dense, graph.convolve, graph.normalise, graph.attend, graph.gate, graph.rotate]
    while len(graph.nodes) < nodes:
        for step in graph.random.permutation(len(steps)):
            value = steps[step](value)
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", "length", width])
        for name, width in (("x", INPUT_WIDTH), (value, graph.width))
    )
    return helper.make_model(
        helper.make_graph(graph.nodes, "mixed", [x], [y], graph.weights),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    )
