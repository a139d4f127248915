"""Exports a PyTorch model with two operators that ONNX lacks, compiles it, and checks the result.

usage: export.py FOLDER      (writes FOLDER/model.onnx and FOLDER/model.om2)
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

import om2

FEATURES = 256


def snake(x: torch.Tensor, alpha: float) -> torch.Tensor:
    return x + torch.sin(alpha * x) ** 2 / alpha


def sparse_linear(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return x @ weight.T


@torch.onnx.symbolic_helper.parse_args("v", "f")  # type: ignore[untyped-decorator]
def snake_node(graph: Any, x: Any, alpha: float) -> Any:
    return graph.op("example::Snake", x, alpha_f=alpha)


def sparse_linear_node(graph: Any, x: Any, weight: Any) -> Any:
    return graph.op("example::SparseLinear", x, weight)


for function, node in [(snake, snake_node), (sparse_linear, sparse_linear_node)]:
    name = f"example::{function.__name__}"
    torch.library.custom_op(name, function, mutates_args=())
    torch.onnx.register_custom_op_symbolic(name, node, opset_version=17)


class Refiner(torch.nn.Module):  # type: ignore[misc]  # PyTorch is not type-checked.
    """A pruned layer, and then as many steps of an activation as the caller asks for."""

    def __init__(self) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(0)
        dense = torch.randn(FEATURES, FEATURES, generator=generator)
        self.weight = torch.nn.Parameter(dense * (dense.abs() > 2) / 8, requires_grad=False)

    def forward(self, x: torch.Tensor, steps: torch.Tensor) -> torch.Tensor:
        y = torch.ops.example.sparse_linear(x, self.weight)
        for _ in range(int(steps)):
            y = 0.5 * torch.ops.example.snake(y, 1.5)
        return y


def export(file: Path) -> None:
    torch.onnx.export(
        torch.jit.script(Refiner()),  # Tracing would unroll the loop.
        (torch.zeros(1, FEATURES), torch.tensor(2)),
        file,
        input_names=["x", "steps"],
        output_names=["y"],
        dynamic_axes={"x": {0: "rows"}, "y": {0: "rows"}},
        opset_version=17,
        dynamo=False,
    )


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    export(folder / "model.onnx")
    source = Path(__file__).with_name("operators.cpp")
    summary = om2.compile(folder / "model.onnx", folder / "model.om2", custom_ops=[source])
    print(f"weights: {summary.weight_bytes} bytes in the archive, {4 * FEATURES**2} dense")

    x, steps = torch.randn(5, FEATURES), torch.tensor(3)
    y = om2.load(folder / "model.om2").run({"x": x.numpy(), "steps": steps.numpy()})["y"]
    print(f"largest difference from PyTorch: {np.abs(y - Refiner()(x, steps).numpy()).max():.1e}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
