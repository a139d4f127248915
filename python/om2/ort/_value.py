"""OrtValue: a value of a model, held as NumPy arrays or on a GPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import om2
from om2 import _dlpack, _native
from om2._device_tensor import DeviceTensor, copy_to_gpu
from om2._values import dtype_named
from om2.ort import _errors
from om2.ort._metadata import tensor_type_text


def dtype_of(element_type: Any) -> np.dtype[Any]:
    """From a NumPy type, or ONNX's number for one."""
    if not isinstance(element_type, int):
        dtype: np.dtype[Any] = np.dtype(element_type)
        return dtype
    name = _native.type_numbered(element_type)
    if name is None:
        raise RuntimeError(f"{element_type} is not the number of an element type that om2 has")
    return dtype_named(name)


def gpu_named(device_type: str, device_id: int) -> int | None:
    """Its number, or None for the CPU."""
    if device_type.lower() not in ("cpu", "cuda"):
        raise RuntimeError(f"om2 has no device '{device_type}'\n  fix: use 'cpu' or 'cuda'")
    return device_id if device_type.lower() == "cuda" else None


def moved(tensor: NDArray[Any] | DeviceTensor, gpu: int | None) -> NDArray[Any] | DeviceTensor:
    """To a GPU or the CPU, with a copy only if it is elsewhere."""
    if _dlpack.gpu_of(tensor) == gpu:
        return tensor
    try:
        return np.asarray(tensor) if gpu is None else copy_to_gpu(tensor, gpu)
    except om2.Error as error:
        raise RuntimeError(str(error)) from error


class OrtValue:
    """A tensor, a sequence or an absent optional. On the CPU it shares its array's memory."""

    def __init__(self, value: NDArray[Any] | DeviceTensor | list[NDArray[Any]] | None) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        dense = np.require(numpy_obj, requirements=["C", "E"])
        return cls(moved(dense, gpu_named(device_type, device_id)))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> OrtValue:
        return cls.ortvalue_from_numpy(data.view(dtype_of(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        zeros = np.zeros(shape, dtype_of(element_type))
        return cls.ortvalue_from_numpy(zeros, device_type, device_id)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        if _dlpack.gpu_of(data) is None:
            return cls.ortvalue_from_numpy(np.from_dlpack(data))
        return cls(DeviceTensor(_dlpack.borrow("data", data, _dlpack.DEFAULT_STREAM)))

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray | DeviceTensor)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def device_name(self) -> str:
        return "cuda" if isinstance(self._value, DeviceTensor) else "cpu"

    def _tensor(self) -> NDArray[Any] | DeviceTensor:
        if not isinstance(self._value, np.ndarray | DeviceTensor):
            raise _errors.failure(_errors.Fail, "this OrtValue is not a tensor")
        return self._value

    def numpy(self) -> NDArray[Any]:
        return np.asarray(self._tensor())

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_ptr(self) -> int:
        tensor = self._tensor()
        return tensor.data_ptr() if isinstance(tensor, DeviceTensor) else tensor.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        tensor = self._tensor()
        return tensor._native.bytes() if isinstance(tensor, DeviceTensor) else tensor.nbytes

    def data_type(self) -> str:
        if isinstance(self._value, list) and self._value:
            return f"seq({OrtValue(self._value[0]).data_type()})"
        return tensor_type_text(self._tensor().dtype.name)

    def element_type(self) -> int:
        return _native.type_named(self._tensor().dtype.name) or 0

    def update_inplace(self, data: NDArray[Any] | OrtValue) -> None:
        tensor = self._tensor()
        source = data._tensor() if isinstance(data, OrtValue) else np.asarray(data)
        if (source.dtype, source.shape) != (tensor.dtype, tensor.shape):
            source = np.asarray(source).reshape(tensor.shape).astype(tensor.dtype, casting="equiv")
        if isinstance(tensor, DeviceTensor):
            tensor._overwrite(source)
        else:
            np.copyto(tensor, source)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._tensor().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor().__dlpack_device__()


def unwrapped(value: Any) -> Any:
    return value._value if isinstance(value, OrtValue) else value
