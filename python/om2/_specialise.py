"""Runs a model that may compile only once something is known of its inputs."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from om2 import _native
from om2._errors import ArgumentError, NeedsSpecialisation, explained
from om2._model import Model
from om2._ports import ports_from
from om2._values import as_array

_MOST_VARIANTS_LOADED = 32


@dataclass(frozen=True)
class Facts:
    """What one compile is told about the inputs: `shapes` and `constants` of om2.compile."""

    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    constants: dict[str, NDArray[Any]] = field(default_factory=dict)

    def key(self) -> tuple[object, ...]:
        values = [(n, a.dtype.name, a.shape, a.tobytes()) for n, a in self.constants.items()]
        return (*sorted(self.shapes.items()), *sorted(values))


class SpecialisingModel:
    """Builds the model as it is if it can; else a variant for each set of facts that runs bring.

    It tells the compiler as little as it will take, so that few variants serve many runs: an
    input's rank before its shape, and only the inputs that the compiler has asked about.
    """

    def __init__(self, outline: _native.Outline, build: Callable[[Facts], Model]) -> None:
        self._build = build
        self._ports = {port.name: port for port in ports_from(outline["inputs"])}
        self._unranked = {name for name, _, axes, _, _ in outline["inputs"] if axes is None}
        self._by_rank: set[str] = set()
        self._by_shape: set[str] = set()
        self._by_value: set[str] = set()
        self._variants: dict[tuple[object, ...], Model] = {}  # The least recently used first.
        self._lock = threading.Lock()
        self.general: Model | None = None
        try:
            self.general = build(Facts())
        except NeedsSpecialisation as need:
            self._learn(need)

    def run(
        self, inputs: Mapping[str, Any], options: _native.RunOptions | None = None
    ) -> list[Any]:
        """The outputs, in the model's order."""
        if self.general:
            return self.general._run_in_order(inputs, options)
        model, rest = self.specialised(inputs)
        return model._run_in_order(rest, options)

    def specialised(self, inputs: Mapping[str, Any]) -> tuple[Model, Mapping[str, Any]]:
        """The model for these inputs, and those of them that it does not have compiled in."""
        if self.general:
            return self.general, inputs
        with self._lock:
            model, facts = self._variant_for(inputs)
        return model, {n: v for n, v in inputs.items() if n not in facts.constants}

    def _variant_for(self, inputs: Mapping[str, Any]) -> tuple[Model, Facts]:
        while True:
            facts = self._facts_of(inputs)
            key = facts.key()
            try:
                self._variants[key] = model = self._variants.pop(key, None) or self._build(facts)
            except NeedsSpecialisation as need:
                self._learn(need)
                continue
            if len(self._variants) > _MOST_VARIANTS_LOADED:
                del self._variants[next(iter(self._variants))]
            return model, facts

    def _learn(self, need: NeedsSpecialisation) -> None:
        """Raises `need` again if it asks for nothing new."""
        ranks = set(need.shapes) & self._unranked - self._by_rank
        shapes = set(need.shapes) - ranks - self._by_shape
        values = set(need.values) - self._by_value
        if not (ranks or shapes or values):
            raise need
        self._by_rank |= ranks
        self._by_shape |= shapes
        self._by_value |= values

    def _facts_of(self, inputs: Mapping[str, Any]) -> Facts:
        facts = Facts()
        for name in self._by_rank | self._by_shape | self._by_value:
            array = self._array_of(name, inputs.get(name))
            if name in self._by_value:
                facts.constants[name] = array
            else:
                facts.shapes[name] = array.shape if name in self._by_shape else (-1,) * array.ndim
        return facts

    def _array_of(self, name: str, value: Any) -> NDArray[Any]:
        """The tensor, or a sequence's first; an empty or absent value is taken to be of rank 1."""
        port = self._ports[name]
        if value is None and not port.optional:
            raise ArgumentError(explained(f"input '{name}' is missing", "give every input"))
        if port.sequence and value is not None:
            value = next(iter(value), None)
        return as_array(name, [] if value is None else value, port)
