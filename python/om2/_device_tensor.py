"""Tensors in a GPU's memory."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from om2 import _dlpack, _native
from om2._values import decode, dtype_named, pack


class DeviceTensor:
    """An output that stayed on its GPU. It is a valid input, and may outlive the model.

    `torch.from_dlpack(tensor)` and the like share its memory; `numpy()` copies it to the host.
    """

    __slots__ = ("__weakref__", "_native")

    def __init__(self, native: _native.Tensor) -> None:
        self._native = native

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape())

    @property
    def element_type(self) -> str:
        return self._native.element_type()

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_named(self.element_type)

    @property
    def device(self) -> str:
        """Such as "cuda:0"."""
        return f"cuda:{self._gpu}"

    def data_ptr(self) -> int:
        """The address of its first element, in the GPU's memory."""
        return self._native.address()

    def numpy(self) -> NDArray[Any]:
        """A copy, made once the default stream has done what it holds."""
        data = np.empty(self._native.bytes(), np.uint8)
        _native.device_copy(self._gpu, data.ctypes.data, self.data_ptr(), data.size)
        array: NDArray[Any] = decode((self.element_type, self.shape, data))
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(f"a tensor on {self.device} makes no array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """No stream needs to wait: the run that made the tensor is over."""
        if dl_device == (_dlpack.CPU, 0) and copy is not False:
            host: Any = self.numpy()
            return host.__dlpack__(max_version=max_version) if max_version else host.__dlpack__()
        tensor = copy_to_gpu(self, self._gpu) if copy else self
        return tensor._native.exported().__dlpack__(max_version=max_version, dl_device=dl_device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.CUDA, self._gpu

    def __repr__(self) -> str:
        return f"<om2.DeviceTensor {self.element_type}{list(self.shape)} on {self.device}>"

    @property
    def _gpu(self) -> int:
        return self._native.gpu() or 0

    def _overwrite(self, source: NDArray[Any] | DeviceTensor) -> None:
        """With a tensor of the same type and size."""
        if isinstance(source, DeviceTensor) and source._gpu == self._gpu:
            address = source.data_ptr()
        else:
            _, _, data = pack("", np.asarray(source))
            address = data.ctypes.data
        if address != self.data_ptr():
            _native.device_copy(self._gpu, self.data_ptr(), address, self._native.bytes())


def copy_to_gpu(source: NDArray[Any] | DeviceTensor, gpu: int) -> DeviceTensor:
    tensor = DeviceTensor(_native.Tensor.allocate(gpu, source.dtype.name, source.shape))
    tensor._overwrite(source)
    return tensor


def on_host(name: str, value: Any) -> Any:
    """A copy of any framework's tensor that is on a GPU; another value as it is."""
    if isinstance(value, DeviceTensor):
        return value.numpy()
    if _dlpack.gpu_of(value) is None:
        return value
    return DeviceTensor(_dlpack.borrow(name, value, _dlpack.DEFAULT_STREAM)).numpy()
