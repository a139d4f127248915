"""The PyTorch side of the zoo: networks, and the three ways in which people export them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers

from zoo.inputs import Feeds


class Network(torch.nn.Module):  # type: ignore[misc]  # PyTorch is not type-checked.
    """A transformers model as a function from a few tensors to a few tensors."""

    def __init__(self, model: Any, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs
        self.eval()

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        result = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(result[name] for name in self.outputs)

    def run(self, feeds: Feeds) -> Feeds:
        with torch.no_grad():
            results = self(*(torch.from_numpy(feeds[name]) for name in self.inputs))
        return {name: value.numpy() for name, value in zip(self.outputs, results, strict=True)}


def pretrained(kind: str, repository: str, **config: Any) -> Any:
    return getattr(transformers, kind).from_pretrained(repository, **config)


def export(
    network: Network,
    example: Feeds,
    open_axes: Mapping[str, Mapping[int, str]],
    file: Path,
    *,
    dynamo: bool,
) -> None:
    """Exports with the dynamo exporter or the older TorchScript one."""
    options: dict[str, Any]
    if dynamo:
        dims = [dict.fromkeys(open_axes[name], torch.export.Dim.DYNAMIC) for name in network.inputs]
        options = {"dynamic_shapes": (tuple(dims),), "verbose": False}
    else:
        options = {"dynamic_axes": open_axes, "opset_version": 17}
    with torch.no_grad():
        torch.onnx.export(
            network,
            tuple(torch.from_numpy(example[name]) for name in network.inputs),
            file,
            input_names=network.inputs,
            output_names=network.outputs,
            dynamo=dynamo,
            **options,
        )


def export_with_optimum(repository: str, task: str, folder: Path) -> None:
    from optimum.exporters.onnx import main_export

    main_export(repository, folder, task=task, do_validation=False)
