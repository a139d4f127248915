"""The extension module, built from python/native. Only the package itself uses it."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

# A tensor as the C API has it: the element type's name, the shape and the bytes.
Packed: TypeAlias = tuple[str, tuple[int, ...], NDArray[np.uint8]]
# Name, element type, axes as (min, max, name) or None for an unknown rank, sequence, optional.
PortFields: TypeAlias = tuple[str, str, list[tuple[int, int | None, str]] | None, bool, bool]
# Count, users, bytes, bytes saved, and the items as (id, address, bytes, users).
StoreFields: TypeAlias = tuple[int, int, int, int, list[tuple[str, int, int, int]]]
Encode: TypeAlias = Callable[[str, Any], Packed | list[Packed]]

class RunOptions(TypedDict, total=False):
    workspace: NDArray[np.uint8]
    cancel: NDArray[np.int32]  # Of one element.

class Description(TypedDict):
    name: str
    inputs: list[PortFields]
    outputs: list[PortFields]
    origin: dict[str, str]
    properties: dict[str, str]

class Outline(Description):
    external_files: list[bytes]

class Compiled(Description):
    kernels: dict[str, int]
    custom_libraries: dict[str, list[str]]
    tasks: int
    weight_bytes: int

class Summary(TypedDict):
    models: list[Compiled]
    archive_bytes: int
    weight_bytes: int
    rewrites: dict[str, int]
    warnings: list[str]
    seconds: float

class Model:
    def __init__(
        self,
        archive: bytes | NDArray[np.uint8],
        threads: int,
        target: str,
        check_weights: bool,
        model: bytes,
        weight_folder: bytes,
    ) -> None: ...
    def describe(self) -> Description: ...
    def target(self) -> str: ...
    def run(
        self, inputs: dict[str, Any], encode: Encode, options: RunOptions | None
    ) -> list[Any]: ...
    def workspace_size(
        self, inputs: dict[str, Any], encode: Encode, options: RunOptions
    ) -> int: ...

class Event:
    def reached(self) -> bool: ...
    def since(self, start: Event) -> float: ...
    def wait(self, timeout: float) -> None: ...

class Stream:
    def __init__(self, priority: int, stop_on_failure: bool) -> None: ...
    @staticmethod
    def process_default() -> Stream: ...
    def idle(self) -> bool: ...
    def cancel(self) -> None: ...
    def record(self, event: Event) -> None: ...
    def wait_event(self, event: Event) -> None: ...
    def wait(self, timeout: float) -> None: ...

class QueuedRun:
    def __init__(
        self,
        stream: Stream,
        model: Model,
        inputs: dict[str, Any],
        encode: Encode,
        options: RunOptions | None,
    ) -> None: ...
    def running(self) -> bool: ...
    def ended(self) -> bool: ...
    def cancel(self) -> None: ...
    def wait(self, timeout: float) -> None: ...
    def take_outputs(self) -> list[Any]: ...

class Gate:
    def __init__(self, stream: Stream) -> None: ...
    def open(self, failure: str) -> None: ...

def version() -> str: ...
def operators() -> list[tuple[str, str]]: ...
def native_target() -> str: ...
def cache_folder() -> bytes: ...
def type_bits(name: str) -> int: ...
def type_named(name: str) -> int | None: ...
def type_numbered(number: int) -> str | None: ...
def outline(source: bytes | NDArray[np.uint8]) -> Outline: ...
def list_models(archive: bytes | NDArray[np.uint8]) -> list[str]: ...
def store_stats() -> tuple[StoreFields, StoreFields, StoreFields]: ...
def compile(
    named: list[tuple[str, bytes | NDArray[np.uint8]]],
    output: bytes,
    *,
    shapes: dict[str, list[int]],
    dims: dict[str, tuple[int, int]],
    gears: list[dict[str, int]],
    constants: dict[str, Packed],
    targets: list[str],
    external_weights: bytes,
    custom_ops: list[bytes],
    print_after: list[str],
    skip_passes: list[str],
    keep_source: bytes,
    print: Callable[[str], object],
    progress: Callable[[str, int, int], object] | None,
) -> Summary: ...
