"""IOBinding: inputs and outputs that stay attached to a session from run to run."""

from __future__ import annotations

import copy
import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from om2 import _dlpack, _native
from om2._device_tensor import DeviceTensor
from om2.ort._value import OrtValue, dtype_of, gpu_named, moved, unwrapped

if TYPE_CHECKING:
    from om2.ort._options import RunOptions
    from om2.ort._session import InferenceSession


class IOBinding:
    """Inputs are read in place. Outputs are copied to bound memory, which may be an input's."""

    def __init__(self, session: InferenceSession) -> None:
        self._input_names = {argument.name for argument in session.get_inputs()}
        self._output_names = {argument.name for argument in session.get_outputs()}
        self._inputs: dict[str, Any] = {}
        self._destinations: dict[str, OrtValue | int | None] = {}  # Or a GPU, or the CPU.
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        _require_known(name, self._input_names, "input")
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, unwrapped(ortvalue))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        gpu = gpu_named(device_type, device_id)
        self.bind_cpu_input(name, _tensor_at(buffer_ptr, gpu, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue | None) -> None:
        _require_known(name, self._output_names, "output")
        self._destinations[name] = ortvalue
        self._results[name] = ortvalue or OrtValue(None)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        gpu = gpu_named(device_type, device_id)
        if buffer_ptr is None:
            self.bind_ortvalue_output(name, None)
            self._destinations[name] = gpu
        elif element_type is None or shape is None:
            raise ValueError("`element_type` and `shape` must be given with `buffer_ptr`")
        else:
            tensor = _tensor_at(buffer_ptr, gpu, element_type, shape)
            self.bind_ortvalue_output(name, OrtValue(tensor))

    def get_outputs(self) -> list[OrtValue]:
        """In the order of binding."""
        return list(self._results.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            result.numpy() if result.device_name() == "cuda" else copy.copy(unwrapped(result))
            for result in self._results.values()
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._destinations.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Runs are synchronous, so there is nothing to wait for."""

    synchronize_outputs = synchronize_inputs

    def _run(self, session: InferenceSession, options: RunOptions | None) -> None:
        if not self._destinations:
            raise RuntimeError("no output is bound\n  fix: call bind_output for at least one")
        on_device = any(map(_is_on_gpu, self._destinations.values()))
        outputs = session._run_bound(list(self._destinations), self._inputs, options, on_device)
        for (name, destination), output in zip(self._destinations.items(), outputs, strict=True):
            if isinstance(destination, OrtValue):
                _copy_output(name, output, destination)
            elif isinstance(output, np.ndarray | DeviceTensor):
                self._results[name] = OrtValue(moved(output, destination))
            else:
                self._results[name] = OrtValue(output)


def _is_on_gpu(destination: OrtValue | int | None) -> bool:
    return isinstance(destination, int) or _dlpack.gpu_of(destination) is not None


def _require_known(name: str, names: set[str], role: str) -> None:
    if name not in names:
        raise RuntimeError(f"the model has no {role} '{name}'\n  fix: use one of {sorted(names)}")


def _tensor_at(
    address: int, gpu: int | None, element_type: Any, shape: Sequence[int]
) -> NDArray[Any] | DeviceTensor:
    dtype = dtype_of(element_type)
    if _native.type_named(dtype.name) is None or _native.type_bits(dtype.name) < 8:
        raise RuntimeError(f"om2 cannot bind {dtype} by address\n  fix: bind an OrtValue")
    size = math.prod(shape) * dtype.itemsize
    if address == 0 and size > 0:
        raise RuntimeError("buffer_ptr is null\n  fix: give the address of the data")
    if gpu is not None:
        return DeviceTensor(_native.Tensor.at(address, gpu, dtype.name, tuple(shape)))
    if size == 0:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, memoryview((ctypes.c_char * size).from_address(address)))


def _copy_output(name: str, output: Any, value: OrtValue) -> None:
    destination = value._tensor()
    if (output.dtype, output.shape) != (destination.dtype, destination.shape):
        raise RuntimeError(
            f"output '{name}' is {output.dtype}{list(output.shape)}, and is bound to "
            f"{destination.dtype}{list(destination.shape)}\n  fix: bind memory that matches it"
        )
    value.update_inplace(OrtValue(output))
