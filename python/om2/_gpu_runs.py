"""What a run on a GPU adds: inputs that are there, the caller's stream, outputs that stay."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from om2 import _dlpack, _native
from om2._device_tensor import DeviceTensor, on_host
from om2._errors import ArgumentError, Error, explained
from om2._ports import Port
from om2._values import decode

PER_THREAD_STREAM = 2  # cudaStreamPerThread


def stream_handle(stream: Any) -> int:
    """The cudaStream_t in a number, or in a stream of PyTorch, cuda.core or CuPy."""
    handle = stream
    if hasattr(stream, "cuda_stream"):
        handle = stream.cuda_stream
    elif hasattr(stream, "__cuda_stream__"):
        _, handle = stream.__cuda_stream__()
    elif hasattr(stream, "ptr"):
        handle = stream.ptr
    if type(handle) is not int or not 0 <= handle < 2**64:
        raise ArgumentError(
            explained(
                f"cuda_stream is {stream!r:.80}",
                "pass a stream of PyTorch or CuPy, or a cudaStream_t as an int",
            )
        )
    return handle


class GpuRuns:
    """For one model."""

    def __init__(self, device: str, ports: Iterable[Port]) -> None:
        self._gpu = int(device.partition(":")[2])
        self._sequences = {port.name for port in ports if port.sequence}

    def arguments(
        self, inputs: dict[str, Any], options: _native.RunOptions | None
    ) -> tuple[dict[str, Any], _native.RunOptions]:
        """The inputs with those on the GPU borrowed, and options that say where outputs go."""
        options = options.copy() if options else {}
        stream = options.get("cuda_stream") or _dlpack.DEFAULT_STREAM
        # PyTorch makes the stream wait for its current one, whatever the tensor. Once is enough,
        # and that is most of what its __dlpack__ costs.
        torch_tensor, torch_stream = getattr(sys.modules.get("torch"), "Tensor", None), stream
        given, any_on_gpu = inputs.copy(), False
        for name, value in inputs.items():
            if name in self._sequences and isinstance(value, list | tuple):
                given[name] = [on_host(name, element) for element in value]
            elif (gpu := _dlpack.gpu_of(value)) is not None:
                self._require_here(name, gpu)
                any_on_gpu = True
                if type(value) is DeviceTensor:
                    given[name] = value._native
                elif type(value) is torch_tensor:
                    given[name] = _dlpack.borrow(name, value, torch_stream)
                    torch_stream = _dlpack.NO_STREAM
                else:
                    given[name] = _dlpack.borrow(name, value, stream)
        if options.get("on_device", any_on_gpu):
            options["output_gpu"] = self._gpu
        return given, options

    def _require_here(self, name: str, gpu: int) -> None:
        if gpu != self._gpu:
            raise ArgumentError(
                explained(
                    f"input '{name}' is on cuda:{gpu}, and the model is on cuda:{self._gpu}",
                    f'move the tensor, or load the model with device="cuda:{gpu}"',
                )
            )


def decode_output(output: Any) -> Any:
    return DeviceTensor(output) if type(output) is _native.Tensor else decode(output)


def fault_of_gpu(device_id: int) -> Error | None:
    """Why that GPU cannot be used, if it cannot."""
    try:
        _native.device_copy(device_id, 0, 0, 0)
    except Error as error:
        return error
    return None
