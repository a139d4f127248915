"""Taking other frameworks' tensors without a copy."""

from typing import Any

import numpy as np

from om2 import _native
from om2._errors import ArgumentError, explained

CPU, CUDA, _CUDA_MANAGED = 1, 2, 13  # DLPack's numbers for kinds of device.
DEFAULT_STREAM, NO_STREAM = 1, -1  # Those of the array API for the `stream` of __dlpack__.


def is_foreign(value: Any) -> bool:
    return not isinstance(value, np.ndarray) and hasattr(value, "__dlpack_device__")


def gpu_of(value: Any) -> int | None:
    """The number of the GPU that holds the value, if one does."""
    if not is_foreign(value):
        return None
    try:
        kind, number = value.__dlpack_device__()
    except (BufferError, TypeError, ValueError):  # A device for which DLPack has no number.
        return None
    return int(number) if kind in (CUDA, _CUDA_MANAGED) else None


def borrow(name: str, value: Any, stream: int | None) -> _native.Tensor:
    """The tensor in place. Its producer makes `stream` wait for whatever still writes it."""
    try:
        if hasattr(value, "is_neg") and value.is_neg():  # PyTorch would export it without the sign.
            raise BufferError("it is a negated view, which needs resolve_neg()")
        try:
            capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # A producer from before DLPack 1.0.
            capsule = value.__dlpack__(stream=stream)
        return _native.Tensor.borrow(capsule)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(
            explained(
                f"input '{name}' cannot be used in place: {error}",
                "pass a dense tensor of the input's type; in PyTorch, x.detach().contiguous()",
            )
        ) from None
