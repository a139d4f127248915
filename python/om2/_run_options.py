"""The keywords of a run, as the extension module takes them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from om2 import _native
from om2._errors import ArgumentError, explained


def run_options(workspace: Any) -> _native.RunOptions:
    options: _native.RunOptions = {}
    if workspace is not None:
        options["workspace"] = _writable_bytes(workspace)
    return options


def _writable_bytes(workspace: Any) -> NDArray[np.uint8]:
    """The view keeps a bytearray or an mmap from being resized or closed."""
    try:
        view = memoryview(workspace)
        if not view.readonly and "O" not in view.format:
            return np.frombuffer(view, np.uint8)
    except (TypeError, ValueError, BufferError):
        pass
    raise ArgumentError(
        explained(
            f"the workspace, a {type(workspace).__name__}, is not dense, writable memory",
            "pass np.empty(model.workspace_size(inputs), np.uint8)",
        )
    )
