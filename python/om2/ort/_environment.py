"""ONNX Runtime's module functions."""

import warnings

from om2 import _native

INTERFACE_VERSION = "1.32.0"
"""The release of ONNX Runtime that this package follows; callers compare it with their minimum."""


def get_version_string() -> str:
    return INTERFACE_VERSION


def get_build_info() -> str:
    return f"om2 {_native.version()}, with the interface of ONNX Runtime {INTERFACE_VERSION}"


def has_collective_ops() -> bool:
    return False


def set_seed(seed: int) -> None:
    warnings.warn("om2 ignores set_seed: a random operator uses its own seed", stacklevel=2)


def _without_effect(*args: object, **kwargs: object) -> None:
    """om2 has no log, no telemetry and no libraries to preload."""


set_default_logger_severity = set_default_logger_verbosity = _without_effect
disable_telemetry_events = enable_telemetry_events = preload_dlls = _without_effect
