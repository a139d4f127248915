"""Exports a PyTorch model with two operators that ONNX lacks, compiles it, and checks the result.

usage: export.py FOLDER      (writes FOLDER/model.onnx and FOLDER/model.om2)
"""

import sys
from pathlib import Path

import numpy as np
import torch

import om2

FEATURES = 256


def snake(x: torch.Tensor, alpha: float) -> torch.Tensor:
    return x + torch.sin(alpha * x) ** 2 / alpha


def sparse_linear(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return x @ weight.T


# As operators of PyTorch's they stay whole in its graph. They work on fake tensors as they are.
for function in (snake, sparse_linear):
    name = f"example::{function.__name__}"
    torch.library.custom_op(name, function, mutates_args=()).register_fake(function)


def snake_node(x: torch.Tensor, alpha: float) -> torch.Tensor:
    return torch.onnx.ops.symbolic(
        "example::Snake", [x], {"alpha": alpha}, dtype=x.dtype, shape=x.shape, version=1
    )


def sparse_linear_node(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    shape = (x.shape[0], weight.shape[0])
    return torch.onnx.ops.symbolic(
        "example::SparseLinear", [x, weight], dtype=x.dtype, shape=shape, version=1
    )


class Refiner(torch.nn.Module):  # type: ignore[misc]  # PyTorch is not type-checked.
    """A pruned layer, and then as many steps of an activation as the caller asks for."""

    def __init__(self) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(0)
        dense = torch.randn(FEATURES, FEATURES, generator=generator)
        self.weight = torch.nn.Parameter(dense * (dense.abs() > 2) / 8, requires_grad=False)

    def forward(self, x: torch.Tensor, steps: torch.Tensor) -> torch.Tensor:
        _, y = torch.while_loop(
            lambda step, y: step < steps,
            lambda step, y: (step + 1, 0.5 * torch.ops.example.snake(y, 1.5)),
            (torch.zeros_like(steps), torch.ops.example.sparse_linear(x, self.weight)),
        )
        return y


def export(file: Path) -> None:
    example = (torch.zeros(2, FEATURES), torch.tensor(2))
    open_axes = {"x": {0: torch.export.Dim.DYNAMIC}, "steps": None}
    program = torch.export.export(Refiner(), example, dynamic_shapes=open_axes)
    nodes = {
        torch.ops.example.snake.default: snake_node,
        torch.ops.example.sparse_linear.default: sparse_linear_node,
    }
    torch.onnx.export(program.run_decompositions(nodes), f=file, output_names=["y"], verbose=False)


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
