"""What Optimum takes from onnxruntime.transformers.io_binding_helper."""

import importlib
from typing import Any

from om2 import _native
from om2._values import dtype_named
from om2.ort._metadata import tensor_type_text

_ONNX_TYPE_NUMBERS = range(1, 64)
_ELEMENT_TYPES = {
    tensor_type_text(name): name for name in map(_native.type_numbered, _ONNX_TYPE_NUMBERS) if name
}


def _element_type(ort_type: str) -> str:
    if ort_type not in _ELEMENT_TYPES:
        raise ValueError(f"{ort_type} is not a type of tensor")
    return _ELEMENT_TYPES[ort_type]


class TypeHelper:
    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return dtype_named(_element_type(ort_type)).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return getattr(importlib.import_module("torch"), _element_type(ort_type))

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int | None:
        return _native.type_named(_element_type(ort_type))
