"""Compares an archive with ONNX Runtime, tensor by tensor."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from om2._errors import ArgumentError, explained
from om2._model import Model, load
from om2._reference import Reference
from om2._session import Session
from om2._trace import Node, TaskRecord, Tracer
from om2._values import PathOrContent, as_array

# Shares of a tensor's largest magnitude. Tensors of other types must be equal.
_TOLERANCES = {"float64": 1e-6, "float32": 1e-3, "float16": 2e-2}
# Magnitudes below this are what cancellation leaves, and are no measure for differences.
_LEAST_SCALE = 1e-4


@dataclass(frozen=True)
class Difference:
    """How one tensor differs from the reference's."""

    name: str
    error: float
    """The largest difference as a share of the largest magnitude; infinite if there is no such."""
    tolerance: float
    detail: str
    nodes: tuple[Node, ...]
    """The nodes that compute it from tensors that came before it in the comparison."""

    @property
    def departs(self) -> bool:
        return self.error > self.tolerance


@dataclass(frozen=True)
class Comparison:
    """Every tensor that both engines have, in the order in which om2 computed them."""

    tensors: tuple[Difference, ...]

    @property
    def first(self) -> Difference | None:
        """The first tensor that departs."""
        return next((tensor for tensor in self.tensors if tensor.departs), None)

    @property
    def ok(self) -> bool:
        return self.first is None

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        count, first = len(self.tensors), self.first
        if first is None:
            worst = max(self.tensors, key=lambda tensor: tensor.error)
            largest = f"the largest error is {worst.error:.2g}, in {worst.name!r}"
            return f"all {count} tensors agree; {largest}"
        nodes = ", ".join(f"{node.name!r} ({node.type})" for node in first.nodes)
        departing = sum(tensor.departs for tensor in self.tensors)
        return (
            f"{first.name!r} is the first tensor to depart\n"
            f"  nodes    {nodes}\n"
            f"  error    {first.error:.2g}, where {first.tolerance:g} is allowed: {first.detail}\n"
            f"  tensors  {self.tensors.index(first)} agree before it; {departing} of {count} depart"
        )


def compare(
    onnx: Any,
    archive: PathOrContent | Model,
    inputs: Mapping[str, Any],
    *,
    tolerance: float | None = None,
) -> Comparison:
    """Runs an archive, and its ONNX model on ONNX Runtime without optimisation, and compares them.

    onnx: a path, the file's bytes or a ModelProto.
    archive: as for `om2.load`, or a loaded model.
    tolerance: the largest difference allowed in a tensor, as a share of its largest magnitude.
    """
    if tolerance is not None and not tolerance >= 0:
        raise ArgumentError(explained(f"the tolerance is {tolerance}", "give a number, 0 or more"))
    reference = Reference(onnx)
    model = archive if isinstance(archive, Model) else load(archive)
    # The outputs that became state have lost their names.
    lacking = reference.outputs - {port.name for port in model.outputs}
    if len(lacking) > len(model.variables):
        raise ArgumentError(
            explained(
                f"the archive lacks the ONNX model's output {min(lacking)!r}",
                "name the ONNX file that it was compiled from",
            )
        )
    ports = {port.name: port for port in model.inputs}
    feed = {
        name: as_array(name, value, ports[name])
        if name in ports and not (ports[name].sequence or value is None)
        else value
        for name, value in inputs.items()
    }
    session = _session_for(model, reference, feed)
    ours: dict[str, Any] = {}
    working: set[str] = set()

    def keep(record: TaskRecord) -> None:
        working.update(node.name for node in record.nodes)
        # A Concat that its parts are written into is only ever an input.
        for tensor in record.inputs + record.outputs:
            if tensor.data is not None and reference.computes(tensor.name):
                ours.setdefault(tensor.name, tensor.data)

    # The ONNX model may have more inputs: those that the archive holds as constants or as state.
    own_feed = {k: v for k, v in feed.items() if k in ports or k not in reference.inputs}
    outputs = model.run(own_feed, session=session, tracer=Tracer(on_tensors=keep))
    ours.update({name: value for name, value in outputs.items() if name in reference.outputs})

    differences, seen = [], set[str]()
    for name, expected in reference.run(feed, list(ours)).items():
        error, detail = _measure(ours[name], expected)
        allowed = _TOLERANCES.get(_element_type(expected), 0) if tolerance is None else tolerance
        nodes = reference.nodes_behind(name, seen, working)
        differences.append(Difference(name, error, allowed, detail, nodes))
        seen.add(name)
    return Comparison(tuple(differences))


def _session_for(model: Model, reference: Reference, feed: dict[str, Any]) -> Session:
    """Gives both engines the same state: what `feed` has, or else zeros, which are added to it."""
    extents = {
        axis.name: extent
        for port in model.inputs
        if not port.sequence
        for axis, extent in zip(port.axes, np.shape(feed.get(port.name, ())), strict=False)
        if axis.name
    }
    session = Session(model)
    for port in model.variables:
        if port.name in feed:
            feed[port.name] = as_array(port.name, feed[port.name], port)
        elif port.name in reference.inputs - reference.weights:
            shape = [extents.get(axis.name, axis.min) for axis in port.axes]
            feed[port.name] = np.zeros(shape, port.dtype)
        else:
            continue
        session.set(port.name, feed[port.name])
    return session


def _element_type(value: Any) -> str:
    if isinstance(value, list):
        return _element_type(value[0]) if value else ""
    return "" if value is None else str(value.dtype.name)


def _form(value: Any) -> str:
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    return "absent" if value is None else f"{value.dtype.name}{list(value.shape)}"


def _measure(ours: Any, expected: Any) -> tuple[float, str]:
    if _form(ours) != _form(expected):
        return math.inf, f"it is {_form(ours)}, and ONNX Runtime's is {_form(expected)}"
    if isinstance(ours, list):
        return max(map(_measure, ours, expected), default=(0.0, "equal"))
    if ours is None or np.array_equal(ours, expected):
        return 0.0, "equal"
    errors = _errors(ours, expected)
    worst = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    detail = f"at {list(worst)} it is {ours[worst]!s}, and ONNX Runtime's is {expected[worst]!s}"
    return float(errors[worst]), detail


def _errors(ours: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.float64]:
    a, b = ours.astype(np.float64), expected.astype(np.float64)
    # A mask, at or near the lowest number, would dwarf every difference in the rest.
    masked = -6e4 if expected.dtype == np.float16 else -1e30
    ordinary = np.isfinite(b) & (b > masked)
    scale = max(float(np.abs(b[ordinary]).max(initial=0)), _LEAST_SCALE)
    alike = (ours == expected) | (np.isnan(a) & np.isnan(b)) | ((a <= masked) & (b <= masked))
    with np.errstate(invalid="ignore", over="ignore"):
        shares = np.nan_to_num(np.abs(a - b) / scale, nan=math.inf, posinf=math.inf)
    # Large integers that differ may be equal as floats.
    return np.where(alike, 0, np.maximum(shares, np.finfo(np.float64).tiny))
