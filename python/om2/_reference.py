"""An ONNX model on ONNX Runtime, made to show its inner tensors."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

from om2._errors import FileError, ModelError, UnsupportedError, explained
from om2._trace import Node

_EXTERNAL_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
# ONNX Runtime cannot give other types as NumPy arrays.
_NUMPY_TYPES = {"float", "double", "float16", "bool"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def _optional_module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UnsupportedError(
            explained(f"comparing needs the package {name}", "pip install onnx onnxruntime")
        ) from None


def _name_of(node: Any) -> str:
    """As om2's importer has it."""
    return str(node.name or next(filter(None, node.output), node.op_type))


def _reads_of(node: Any) -> Iterator[str]:
    """The values that a node reads, in its subgraphs too."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads_of(inner)


def _inner_values(node: Any) -> Iterator[str]:
    for attribute in node.attribute:
        yield from (value.name for value in (*attribute.g.input, *attribute.g.initializer))
        for inner in attribute.g.node:
            yield from inner.output
            yield from _inner_values(inner)


class Reference:
    def __init__(self, source: Any) -> None:
        self._onnx = _optional_module("onnx")
        self._runtime = _optional_module("onnxruntime")
        is_path = isinstance(source, str | os.PathLike)
        self._label = f"'{os.fspath(source)}'" if is_path else "the ONNX model"
        self._folder = os.path.dirname(os.path.abspath(source)) if is_path else os.getcwd()
        self._model = self._read(source, is_path)
        graph = self._model.graph
        self.inputs = {value.name for value in graph.input}
        self.weights = {value.name for value in graph.initializer}
        self.outputs = {value.name for value in graph.output}
        self._nodes = [node for node in graph.node if node.op_type != "Constant"]
        self._producers = {
            name: position
            for position, node in enumerate(self._nodes)
            for name in node.output
            if name
        }
        self._inner = {name for node in self._nodes for name in _inner_values(node)}

    def _read(self, source: Any, is_path: bool) -> Any:
        try:
            if is_path:
                # External data stays where it is, so that the model may be larger than 2 GB.
                return self._onnx.load(source, format="protobuf", load_external_data=False)
            is_proto = isinstance(source, self._onnx.ModelProto)
            return self._onnx.load_from_string(
                source.SerializeToString() if is_proto else bytes(source)
            )
        except OSError as error:
            raise FileError(
                explained(f"cannot read {self._label}: {error.strerror}", "check the path")
            ) from None
        except Exception as error:  # protobuf's errors have no common class.
            raise ModelError(
                explained(
                    f"cannot read {self._label}: {error}",
                    "name an ONNX file, with external data if it is over 2 GB",
                )
            ) from None

    def computes(self, name: str) -> bool:
        """Whether the main graph alone does. ONNX Runtime cannot show what subgraphs hold."""
        return name in self._producers and name not in self._inner

    def run(self, inputs: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
        """Those of the named tensors that ONNX Runtime can give, in the same order."""
        self._model.graph.output.extend(
            self._onnx.ValueInfoProto(name=name) for name in names if name not in self.outputs
        )
        options = self._runtime.SessionOptions()
        options.graph_optimization_level = self._runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4  # Its errors arrive as exceptions too.
        options.add_session_config_entry(_EXTERNAL_DATA_FOLDER, self._folder)
        try:
            session = self._runtime.InferenceSession(
                self._model.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
            types = {output.name: output.type for output in session.get_outputs()}
            names = [n for n in names if types[n].rstrip(")").split("(")[-1] in _NUMPY_TYPES]
            if not names:
                raise ValueError("it can give none of the tensors as a NumPy array")
            given = {name: value for name, value in inputs.items() if value is not None}
            return dict(zip(names, session.run(names, given), strict=True))
        except Exception as error:  # Nor have ONNX Runtime's.
            raise UnsupportedError(
                explained(
                    f"ONNX Runtime cannot run {self._label}: {error}",
                    "give it all its inputs; if it lacks an operator, look at a dump instead",
                )
            ) from None

    def nodes_behind(self, name: str, known: set[str], working: set[str]) -> tuple[Node, ...]:
        """The nodes that compute a value from `known` ones.

        Of those that om2 has no task for, which mostly work on shapes, only the last is listed.
        """
        found: set[int] = set()
        pending = [name]
        while pending:
            position = self._producers.get(pending.pop())
            if position is None or position in found:
                continue
            found.add(position)
            if self._nodes[position].op_type not in ("Shape", "Size"):
                pending.extend(
                    read for read in _reads_of(self._nodes[position]) if read not in known
                )
        nodes = [self._nodes[position] for position in sorted(found)]
        return tuple(
            Node(_name_of(node), node.op_type)
            for node in nodes
            if _name_of(node) in working or name in node.output
        )
