"""A model's inputs, outputs and metadata, as ONNX Runtime presents them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from om2 import _native
from om2._ports import Port

_RENAMED = {
    "float32": "float",
    "float64": "double",
    "float8_e8m0fnu": "float8e8m0",
    "float6_e2m3fn": "float6e2m3",
    "float6_e3m2fn": "float6e3m2",
    "float4_e2m1fn": "float4e2m1",
}


def tensor_type_text(element_type: str) -> str:
    """Such as "tensor(float)", for "float32"."""
    return f"tensor({_RENAMED.get(element_type, element_type.replace('_', ''))})"


@dataclass
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def node_arg(port: Port, dims: Mapping[str, int]) -> NodeArg:
    text = tensor_type_text(port.element_type)
    if port.sequence:
        text = f"seq({text})"
    if port.optional:
        text = f"optional({text})"
    shape = [dims.get(axis, axis) if isinstance(axis, str) else axis for axis in port.shape]
    return NodeArg(port.name, text, [] if port.sequence else list(shape))


def output_arg(declared: Port, compiled: Port, dims: Mapping[str, int]) -> NodeArg:
    """What the compiler found out, with the file's words for the axes that stay open."""
    argument = node_arg(compiled, dims)
    hints = node_arg(declared, dims).shape
    if len(hints) == len(argument.shape):
        argument.shape = [
            extent if isinstance(extent, int) else hint
            for extent, hint in zip(argument.shape, hints, strict=True)
        ]
    return argument


def model_metadata(outline: _native.Outline) -> ModelMetadata:
    origin = outline["origin"]
    return ModelMetadata(
        producer_name=origin.get("producer_name", ""),
        graph_name=origin.get("graph_name", ""),
        domain=origin.get("domain", ""),
        description=origin.get("description", ""),
        graph_description=origin.get("graph_description", ""),
        version=int(origin.get("version") or 0),
        custom_metadata_map=dict(outline["properties"]),
    )
