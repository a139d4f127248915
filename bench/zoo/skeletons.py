"""Models that travel without their weights.

A skeleton is an ONNX file whose weights lie in an external file that is not there. Each of them
has a recipe in its doc_string, from which any machine makes the same seeded values.
"""

import hashlib
import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import onnx
from onnx import external_data_helper, numpy_helper

from zoo.inputs import Array

_WEIGHTS = "seeded.weights"
_FEWEST_ELEMENTS = 32  # Smaller tensors are scales, bounds and the like, and stay.


@dataclass(frozen=True)
class _Recipe:
    seed: int
    mean: float
    deviation: float
    transposed: bool = False

    def values(self, shape: tuple[int, ...]) -> Array:
        made = np.random.default_rng(self.seed).random(
            shape[::-1] if self.transposed else shape, np.float32
        )
        made -= 0.5
        # Else what all activations have in common grows, layer by layer, and drowns the input.
        for axes in [0, 1] if made.ndim == 2 else [tuple(range(1, made.ndim))]:
            if (means := made.mean(axes, keepdims=True)).size * _FEWEST_ELEMENTS <= made.size:
                made -= means
        made *= math.sqrt(12) * self.deviation
        made += self.mean
        return made.T if self.transposed else made


def _product_deviations(graph: onnx.GraphProto) -> dict[str, float]:
    """For each weight of a product, the deviation at which random values keep a signal's size."""
    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    deviations = {}
    for node in graph.node:
        if node.op_type in ("Conv", "MatMul", "Gemm") and (shape := shapes.get(node.input[1])):
            if node.op_type == "Conv":
                terms = math.prod(shape[1:])
            else:
                terms = shape[-1 if any(a.name == "transB" and a.i for a in node.attribute) else 0]
            deviations[node.input[1]] = 1 / math.sqrt(terms)
    return deviations


def write(source: Path, skeleton: Path) -> None:
    """Replaces the main graph's float32 weights by recipes for those of an untrained network.

    Weights that are equal, or each other's transposes, will be so again.
    """
    model = onnx.load(source)
    deviations = _product_deviations(model.graph)
    recipes: dict[bytes, _Recipe] = {}
    offset = 0
    for tensor in model.graph.initializer:
        if tensor.data_type != tensor.FLOAT or math.prod(tensor.dims) < _FEWEST_ELEMENTS:
            continue
        weight = numpy_helper.to_array(tensor)
        transposed = weight.ndim == 2 and weight.shape[0] < weight.shape[1]
        upright = np.ascontiguousarray(weight.T if transposed else weight)
        if tensor.name in deviations:
            recipe = _Recipe(len(recipes), 0, deviations[tensor.name])
        elif np.mean(weight > 0) > 0.95:  # A scale, or a variance.
            recipe = _Recipe(len(recipes), 1, 0.1)
        else:
            recipe = _Recipe(len(recipes), 0, 0.02)
        recipe = recipes.setdefault(hashlib.sha256(upright.data).digest(), recipe)
        tensor.doc_string = json.dumps(asdict(replace(recipe, transposed=transposed)))
        tensor.ClearField("float_data")
        tensor.raw_data = b""
        external_data_helper.set_external_data(tensor, _WEIGHTS, offset, weight.nbytes)
        tensor.ClearField("raw_data")
        offset += weight.nbytes
    skeleton.write_bytes(model.SerializeToString())


def fill(skeleton: Path, file: Path) -> None:
    """Writes a whole model: `file`, and its weights beside it."""
    graph = onnx.load(skeleton, load_external_data=False).graph
    weights = file.with_name(_WEIGHTS)
    weights.write_bytes(b"")

    def make(tensor: onnx.TensorProto) -> None:
        values = _Recipe(**json.loads(tensor.doc_string)).values(tuple(tensor.dims))
        with weights.open("r+b") as output:
            output.seek(external_data_helper.ExternalDataInfo(tensor).offset or 0)
            output.write(np.ascontiguousarray(values).data)

    with ThreadPoolExecutor() as threads:
        list(threads.map(make, filter(external_data_helper.uses_external_data, graph.initializer)))
    shutil.copyfile(skeleton, file)
