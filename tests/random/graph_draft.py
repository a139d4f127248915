"""A graph under construction, in which each node is tried on ONNX Runtime as it is added.

That gives every tensor's shape under each binding of the open dimensions, and shows whether the
node is well conditioned: it also runs on shadow values, which get noise of several rounding errors
after every node, and must not drift far. These values are the reference, too: given a whole graph,
ONNX Runtime removes pairs of casts even with optimisation off, and may break a subgraph by it.
"""

import contextlib
import copy
import itertools
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

OPSET = 20
TOLERANCE = 1e-4
_NOISE = 1e-6
_MOST_ELEMENTS = 30_000


class UnfitError(Exception):
    """What was being added does not suit the tensors at hand."""


def need(condition):
    if not condition:
        raise UnfitError


def allowed_error(expected):
    return TOLERANCE * np.abs(expected).max(initial=0.1)


def differences(outputs, expected):
    found = []
    for (name, ours), theirs in zip(outputs.items(), expected, strict=True):
        if ours.shape != theirs.shape:
            found.append(f"{name} has the shape {ours.shape}, not {theirs.shape}")
        elif not np.all(np.abs(ours - theirs) <= allowed_error(theirs)):
            found.append(f"{name} is off by {np.abs(ours - theirs).max()}")
    return found


def model_of(graph):
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9)


def unoptimised_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


@dataclass(eq=False)
class Tensor:
    name: str
    values: list  # One for each binding.
    shadows: list

    @property
    def rank(self):
        return self.values[0].ndim

    @property
    def shape(self):
        """Each extent is an int if it is fixed, else a tuple of what it is in each binding."""
        extents = zip(*(value.shape for value in self.values), strict=True)
        return [each[0] if len(set(each)) == 1 else each for each in extents]

    def fixed(self, axis):
        need(isinstance(self.shape[axis], int) and self.shape[axis] > 0)
        return self.shape[axis]

    def least(self, axis):
        return min(value.shape[axis] for value in self.values)

    def info(self, shape=None):
        element_type = helper.np_dtype_to_tensor_dtype(self.values[0].dtype)
        return helper.make_tensor_value_info(self.name, element_type, shape)


class Draft:
    def __init__(self, rng, bindings):
        self.rng = rng
        self.bindings = bindings
        self.nodes, self.inputs, self.constants = [], [], []
        self.pool = []  # The float32 tensors that later nodes may read.
        self.reads = []
        self._numbers = itertools.count()

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability):
        return self.rng.random() < probability

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def tensor(self, values, shadows=None):
        def disturbed(value):
            if value.dtype != np.float32:
                return value
            return np.asarray(value * (1 + _NOISE * self.rng.normal(size=value.shape)), np.float32)

        shadows = [disturbed(shadow) for shadow in shadows or values]
        return Tensor(f"v{next(self._numbers)}", values, shadows)

    def given(self, values):
        """A new input with these values, one for each binding."""
        self.inputs.append(self.tensor([np.asarray(value) for value in values]))
        return self.inputs[-1]

    def input(self, shape):
        shapes = [[self.bound(extent, i) for extent in shape] for i in range(self.bindings)]
        need(max(np.prod(each) for each in shapes) <= _MOST_ELEMENTS)
        return self.given([self.rng.normal(size=each).astype(np.float32) for each in shapes])

    @staticmethod
    def bound(extent, binding):
        return extent if isinstance(extent, int) else extent[binding]

    def constant(self, value):
        value = np.asarray(value)
        value = value.astype(np.float32) if value.dtype == np.float64 else value
        same = [value] * self.bindings
        self.constants.append(Tensor(f"c{next(self._numbers)}", same, same))
        return self.constants[-1]

    def weights(self, *shape, terms=1):
        need(np.prod(shape) <= _MOST_ELEMENTS)
        return self.constant(self.rng.normal(size=shape) / np.sqrt(terms))

    def add(self, operator, *inputs, **attributes):
        return self.add_several(1, operator, *inputs, **attributes)[0]

    def add_several(self, count, operator, *inputs, captured=(), **attributes):
        """Inputs that are not tensors become constants, and None is left out."""
        inputs = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in inputs]
        names = [x.name if x else "" for x in inputs]
        node = helper.make_node(operator, names, [f"out{i}" for i in range(count)], **attributes)
        reads = [x for x in dict.fromkeys([*inputs, *captured]) if x]
        values, shadows = self._try(node, reads)
        outputs = [self.tensor(*pair) for pair in zip(values, shadows, strict=True)]
        for output in outputs:
            _need_well_conditioned(output)
        node.output[:] = [output.name for output in outputs]
        self.nodes.append(node)
        self.reads += reads
        self.pool += [output for output in outputs if output.values[0].dtype == np.float32]
        return outputs

    def _try(self, node, reads):
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
        graph = helper.make_graph([node], "one", [x.info() for x in reads], outputs)
        session = unoptimised_session(model_of(graph))

        def run(field):
            feeds = [{x.name: getattr(x, field)[i] for x in reads} for i in range(self.bindings)]
            return map(list, zip(*(session.run(None, feed) for feed in feeds), strict=True))

        try:
            return run("values"), run("shadows")
        except Exception as error:  # Its errors have no base class of their own.
            raise UnfitError from error

    @contextlib.contextmanager
    def attempt(self):
        """Takes back what was added within, if it turns out unfit."""
        lists = (self.nodes, self.inputs, self.constants, self.pool, self.reads)
        lengths = [len(each) for each in lists]
        try:
            yield
        except UnfitError:
            for each, length in zip(lists, lengths, strict=True):
                del each[length:]

    def nested(self):
        """The draft of a subgraph, which may read everything that is there so far."""
        inner = copy.copy(self)
        inner.nodes, inner.reads, inner.pool = [], [], list(self.pool)
        return inner

    def as_subgraph(self, inputs, outputs):
        """The graph, and the outer tensors that it reads."""
        outputs = [self.add("Identity", output) for output in outputs]
        own = {name for node in self.nodes for name in node.output} | {x.name for x in inputs}
        ports = [[x.info([None] * x.rank) for x in side] for side in (inputs, outputs)]
        graph = helper.make_graph(self.nodes, "inner", *ports)
        return graph, [x for x in self.reads if x.name not in own]

    def finish(self, outputs):
        """The model and, for each binding, its inputs and its outputs."""

        def declared(x):
            return x.info([e if isinstance(e, int) else f"d{e}" for e in x.shape])

        inputs = [x for x in self.inputs if x in self.reads]
        graph = helper.make_graph(
            self.nodes,
            "random",
            [declared(x) for x in inputs],
            [x.info() for x in outputs],
            [numpy_helper.from_array(x.values[0], x.name) for x in self.constants],
        )
        return model_of(graph), [
            ({x.name: x.values[i] for x in inputs}, [x.values[i] for x in outputs])
            for i in range(self.bindings)
        ]


def _need_well_conditioned(x):
    for value, shadow in zip(x.values, x.shadows, strict=True):
        need(value.size <= _MOST_ELEMENTS and value.ndim == x.rank <= 6)
        need(value.shape == shadow.shape)
        if value.dtype == np.float32:
            need(np.all(np.abs(value) < 1e3))
            need(np.all(np.abs(value - shadow) <= allowed_error(value) / 3))
