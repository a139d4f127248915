"""Execution providers: whether a session runs on a GPU or on the CPU."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import om2
from om2 import _dlpack, _native
from om2._device_tensor import on_host
from om2._gpu_runs import fault_of_gpu
from om2._specialise import Facts
from om2.ort._value import unwrapped

CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"

Providers: TypeAlias = Sequence[str | tuple[str, dict[Any, Any]]]


@dataclass(frozen=True)
class Gpu:
    """The options of the CUDA provider that take effect."""

    device_id: int
    use_tf32: bool
    user_compute_stream: int

    @classmethod
    def from_options(cls, options: Mapping[Any, Any]) -> Gpu:
        return cls(
            int(options.get("device_id", 0)),
            str(options.get("use_tf32")).lower() in ("1", "true"),
            int(options.get("user_compute_stream", 0)),
        )

    def options(self) -> dict[str, str]:
        return {name: str(int(value)) for name, value in vars(self).items()}


def get_all_providers() -> list[str]:
    return [CUDA_PROVIDER, CPU_PROVIDER]


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER] if fault_of_gpu(0) else get_all_providers()


def get_device() -> str:
    return "CPU" if fault_of_gpu(0) else "GPU"


def chosen_gpu(
    providers: Providers | None, provider_options: Sequence[dict[Any, Any]] | None
) -> Gpu | None:
    """Like ONNX Runtime, we warn of a provider that is not there, and go on to the next."""
    usable: list[Gpu | None] = []
    listed_options = iter(provider_options or ())
    for provider in [providers] if isinstance(providers, str) else providers or ():
        listed = next(listed_options, None)
        name, options = (provider, listed) if isinstance(provider, str) else provider
        if name == CPU_PROVIDER:
            usable.append(None)
        elif name != CUDA_PROVIDER:
            text = f"om2 has only {get_all_providers()}"
            warnings.warn(_unavailable(name, text), stacklevel=3)
        elif not usable:
            gpu = Gpu.from_options(options or {})
            if fault := fault_of_gpu(gpu.device_id):
                warnings.warn(_unavailable(name, fault), stacklevel=3)
            else:
                usable.append(gpu)
    return usable[0] if usable else None


def _unavailable(name: str, reason: object) -> str:
    return f"Specified provider '{name}' is not in available provider names: {reason}"


class Placement:
    """Builds a session's models for its GPU or, once that has proved impossible, for the CPU."""

    def __init__(self, gpu: Gpu | None, build: Callable[..., om2.Model]) -> None:
        self.gpu = gpu
        self._build = build
        self._cuda_stream = gpu.user_compute_stream if gpu else 0

    def build(self, facts: Facts) -> om2.Model:
        if self.gpu is None:
            return self._build(facts)
        precision = "tf32" if self.gpu.use_tf32 else "f32"
        try:
            return self._build(facts, device=f"cuda:{self.gpu.device_id}", precision=precision)
        except om2.NeedsSpecialisation:
            raise
        except (om2.UnsupportedError, om2.TargetError, om2.ToolchainError) as error:
            reason = str(error)
        model = self._build(facts)  # If the CPU refuses it too, that is what to report.
        self.gpu = None
        warnings.warn(
            f"Falling back from {CUDA_PROVIDER} to {CPU_PROVIDER}: {reason}", stacklevel=5
        )
        return model

    def arguments(
        self,
        model: om2.Model,
        feed: Mapping[str, Any],
        options: _native.RunOptions | None,
        on_device: bool,
    ) -> tuple[dict[str, Any], _native.RunOptions]:
        """For a run of one of those models. An input on another device is copied over."""
        inputs = {}
        for name, value in feed.items():
            gpu = _dlpack.gpu_of(value := unwrapped(value))
            inputs[name] = value if f"cuda:{gpu}" == model.device else on_host(name, value)
        return inputs, {**(options or {}), "cuda_stream": self._cuda_stream, "on_device": on_device}
