"""SessionOptions, RunOptions and their enums.

Options that only steer ONNX Runtime's own machinery are kept and have no effect. Those that would
change a result are honoured or refused.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import NoReturn

import numpy as np

from om2 import _native
from om2.ort import _errors


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"the options have no configuration with key: {key}")
    return entries[key]


def _refuse(method: str, remedy: str) -> NoReturn:
    raise _errors.failure(_errors.NotImplemented, f"om2 has no {method}\n  fix: {remedy}")


@dataclass(eq=False)
class SessionOptions:
    intra_op_num_threads: int = 0
    """The most threads that a run uses; 0 for all."""
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _dims: dict[str, int] = field(default_factory=dict, repr=False)
    _custom_ops: list[Path] = field(default_factory=list, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, extent: int) -> None:
        """Compiles for this one extent of the axes so named."""
        self._dims[name] = extent

    def add_free_dimension_override_by_denotation(self, denotation: str, extent: int) -> None:
        """The axes stay open, which serves that extent too."""

    def has_providers(self) -> bool:
        return False

    def add_initializer(self, name: str, value: object) -> None:
        _refuse("add_initializer", "store the weight in the model")

    def add_external_initializers(self, names: object, values: object) -> None:
        _refuse("add_external_initializers", "store the weights in the model or beside it")

    def register_custom_ops_library(self, path: str) -> None:
        """Takes a shared library of om2's custom operators, not one of ONNX Runtime's."""
        if Path(path).suffix in (".c", ".cc", ".cpp", ".cxx"):
            _refuse("way to register a source file", "build a shared library, or use om2.compile")
        self._custom_ops.append(Path(path).absolute())


def _cancel_flag() -> "_native.RunOptions":
    return {"cancel": np.zeros(1, np.int32)}


@dataclass(eq=False)
class RunOptions:
    only_execute_path_to_fetches: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _ours: "_native.RunOptions" = field(default_factory=_cancel_flag, repr=False)

    @property
    def terminate(self) -> bool:
        """Makes runs with these options fail before their next task."""
        return bool(self._ours["cancel"][0])

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._ours["cancel"][0] = bool(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)
