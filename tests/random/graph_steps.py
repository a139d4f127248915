"""The steps of which random graphs are made. Each takes a float32 tensor and gives another."""

import numpy as np
from graph_draft import Draft, need
from onnx import TensorProto

LEAST_NODES, MOST_NODES = 5, 60
_FIXED_EXTENTS = (1, 2, 3, 3, 4, 5, 7, 8, 16, 17, 33)
_STEPS = []


def step(weight):
    def register(function):
        _STEPS.extend([function] * weight)
        return function

    return register


def random_graph(seed):
    """A model, with its inputs and outputs for each binding of its open dimensions."""
    rng = np.random.default_rng(seed)
    g = Draft(rng, bindings=3 if rng.random() < 0.5 else 1)
    batch = (g.between(2, 3), 1, g.pick(0, 4))
    length = (g.between(4, 9), g.between(17, 20), g.between(1, 3))

    def extent(open_extent):
        if g.bindings > 1 and g.chance(0.4):
            return open_extent
        return 0 if g.chance(0.01) else g.pick(*_FIXED_EXTENTS)

    size = g.between(LEAST_NODES, MOST_NODES)
    while _count(g.nodes) < size:
        with g.attempt():
            if not g.pool or g.chance(0.1):
                first = batch if g.bindings > 1 else g.between(1, 3)
                g.pool.append(g.input([first, *(extent(length) for _ in range(g.between(0, 3)))]))
            g.pick(*_STEPS)(g, g.pool[-1] if g.chance(0.7) else g.pick(*g.pool))
            need(_count(g.nodes) <= MOST_NODES)
    made = [x for x in g.pool if x not in g.inputs]
    return g.finish([x for x in made if x not in g.reads or g.chance(0.04)])


def _count(nodes):
    return sum(1 + sum(_count(a.g.node) for a in node.attribute) for node in nodes)


def _axis(g, x, least=0):
    need(x.rank > 0)
    axis = g.between(-x.rank, x.rank - 1)
    need(x.least(axis) >= least)
    return axis


def _like(g, x):
    """Another tensor of the same shape."""
    others = [y for y in g.pool if y.shape == x.shape and y is not x]
    return g.pick(*others) if others and g.chance(0.8) else g.input(x.shape)


def _broadcasting_with(g, x):
    if g.chance(0.45):
        return _like(g, x) if g.chance(0.6) else g.pick(*g.pool)
    shape = [1 if g.chance(0.4) else extent for extent in x.shape[g.between(0, x.rank) :]]
    if g.chance(0.6):
        return g.weights(*(extent if isinstance(extent, int) else 1 for extent in shape))
    if shape and g.bindings > 1 and g.chance(0.5):  # An open axis that is 1 in one binding only.
        shape[0] = (g.bound(shape[0], 0), g.bound(shape[0], 1), 1)
    return g.input(shape)


def _shape_of(g, x, axis):
    return g.add("Gather", g.add("Shape", x), [axis])


@step(5)
def unary(g, x):
    names = "Relu Tanh Sigmoid Neg Abs Erf Sin Softplus LeakyRelu HardSwish Elu Exp Gelu Identity"
    return g.add(g.pick(*names.split()), x)


@step(8)
def binary(g, x):
    operands = [x, _broadcasting_with(g, x)][:: g.pick(1, -1)]
    return g.add(g.pick("Add", "Add", "Sub", "Mul", "Mul", "Max", "Min"), *operands)


@step(1)
def quotient(g, x):
    return g.add("Div", x, g.add("Sqrt", g.add("Add", g.add("Abs", _broadcasting_with(g, x)), 0.5)))


@step(1)
def clip(g, x):
    return g.add("Clip", x, g.pick(None, 0.0, -0.5), g.pick(0.7, 6.0))


# Only the graph's inputs meet a comparison or a rounding, where the last bit may decide.
@step(2)
def where(g, x):
    mask = g.add(g.pick("Less", "GreaterOrEqual"), g.input(x.shape[g.between(0, x.rank) :]), 0.2)
    return g.add("Where", mask, x, _broadcasting_with(g, x))


@step(1)
def other_type(g, x):
    to = g.pick(TensorProto.FLOAT16, TensorProto.INT32, TensorProto.DOUBLE, TensorProto.BOOL)
    converted = g.add("Cast", g.input(x.shape), to=to)
    return g.add("Add", x, g.add("Cast", converted, to=TensorProto.FLOAT))


@step(4)
def transpose(g, x):
    need(x.rank > 1)
    return g.add("Transpose", x, perm=g.rng.permutation(x.rank).tolist())


@step(4)
def reshape(g, x):
    axis = _axis(g, x) % x.rank
    kind = g.pick("split", "merge", "unsqueeze", "squeeze", "flatten")
    if kind == "unsqueeze":
        return g.add("Unsqueeze", x, [axis])
    if kind == "squeeze":
        need(x.fixed(axis) == 1)
        return g.add("Squeeze", x, [axis])
    if kind == "flatten":
        return g.add("Flatten", x, axis=axis)
    if kind == "split":
        extent, end = x.fixed(axis), axis + 1
        factor = g.pick(*(n for n in range(1, extent + 1) if extent % n == 0))
        middle = [factor, extent // factor]
    else:
        need(axis + 1 < x.rank)
        middle, end = g.add("Mul", _shape_of(g, x, axis), _shape_of(g, x, axis + 1)), axis + 2
    shape = g.add(
        "Concat", g.add("Shape", x, end=axis), middle, g.add("Shape", x, start=end), axis=0
    )
    return g.add("Reshape", x, shape, allowzero=1)


@step(3)
def part(g, x):
    axis, stride = _axis(g, x), g.pick(1, 1, 1, 2, -1)
    start, end = g.pick(0, 1, 2, -3), g.pick(-1, 5, 2**63 - 1)
    if stride < 0:
        start, end = g.pick(-1, 3), g.pick(0, -(2**63))
        need(x.least(axis) > 0)
    result = g.add("Slice", x, [start], [end], [axis], [stride])
    need(result.values[0].size > 0 or g.chance(0.1))
    return result


@step(1)
def split(g, x):
    axis = _axis(g, x, least=2)
    first = g.between(1, x.fixed(axis) - 1)
    return g.pick(*g.add_several(2, "Split", x, [first, x.fixed(axis) - first], axis=axis))


@step(2)
def concat(g, x):
    parts = [x, *(_like(g, x) for _ in range(g.between(1, 2)))]
    return g.add("Concat", *parts[:: g.pick(1, -1)], axis=_axis(g, x))


@step(1)
def pad(g, x):
    mode = g.pick("constant", "edge", "reflect")
    axis = _axis(g, x, least=3 if mode == "reflect" else 1)
    return g.add("Pad", x, [g.between(0, 2), g.between(0, 2)], None, [axis], mode=mode)


@step(1)
def expand(g, x):
    if g.chance(0.5):
        return g.add("Expand", x, g.add("Shape", _broadcasting_with(g, x)))
    return g.add("Tile", x, np.array([g.pick(1, 1, 2) for _ in x.shape], np.int64))


@step(2)
def gather(g, x):
    axis = _axis(g, x, least=1)
    indices = g.rng.integers(-x.least(axis), x.least(axis), g.pick((), (3,), (2, 2)))
    return g.add(
        "Gather", x, g.pick(g.constant, lambda i: g.given([i] * g.bindings))(indices), axis=axis
    )


@step(1)
def scatter(g, x):
    need(x.rank > 0 and x.least(0) > 0)
    rows = g.rng.permutation(x.least(0))[:2, None]
    updates = g.input([len(rows), *x.shape[1:]])
    return g.add("ScatterND", x, rows, updates, reduction=g.pick("none", "add"))


@step(2)
def irregular(g, x):
    axis, kind = _axis(g, x, least=1), g.pick("CumSum", "TopK", "Compress")
    if kind == "CumSum":
        return g.add("CumSum", x, axis, reverse=g.between(0, 1))
    if kind == "TopK":
        return g.add_several(2, "TopK", x, [min(x.least(axis), 3)], axis=axis)[0]
    keep = g.given([g.rng.random(value.shape[axis]) < 0.7 for value in x.values])
    return g.add("Compress", x, keep, axis=axis)


@step(3)
def reduce(g, x):
    name = g.pick("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2")
    axes = {_axis(g, x, 0 if name == "ReduceSum" else 1) % x.rank for _ in range(g.between(1, 2))}
    return g.add(name, x, sorted(axes), keepdims=g.pick(0, 1, 1))


@step(4)
def dense(g, x):
    need(x.rank > 0)
    depth, width = x.fixed(-1), g.pick(x.fixed(-1), *_FIXED_EXTENTS)
    if x.rank == 2 and g.chance(0.5):
        return g.add("Gemm", x, g.weights(width, depth, terms=depth), g.weights(width), transB=1)
    y = g.add("MatMul", x, g.weights(depth, width, terms=depth))
    return g.add("Add", y, g.weights(width)) if g.chance(0.6) else y


def _swap_last(g, x):
    return g.add("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


@step(1)
def product(g, x):
    need(x.rank > 1)
    return g.add("MatMul", x, _swap_last(g, _like(g, x)))


@step(2)
def attention(g, x):
    need(x.rank in (3, 4) and x.least(-2) > 0)
    grouped = x.rank == 4 and g.chance(0.4)
    keys = _shared_heads(g, x) if grouped else _like(g, x)
    scores = g.add("MatMul", x, _swap_last(g, keys))
    scores = g.add("Div", scores, np.sqrt(x.fixed(-1)))
    if g.chance(0.5):
        scores = g.add("Add", scores, _broadcasting_with(g, scores))
    weights = g.add("Softmax", scores)
    return g.add("MatMul", weights, _shared_heads(g, x) if grouped else _like(g, x))


def _shared_heads(g, x):
    """A tensor of the same shape in which each head stands several times, as exporters write it."""
    heads = x.fixed(1)
    size = g.pick(*[size for size in range(2, heads) if heads % size == 0] or [heads])
    few = g.add("Unsqueeze", g.input([x.shape[0], heads // size, *x.shape[2:]]), [2])
    return g.add(
        "Reshape", g.add("Expand", few, [1, 1, size, 1, 1]), g.add("Shape", x), allowzero=1
    )


@step(2)
def normalise(g, x):
    axis = _axis(g, x, least=1)
    if g.chance(0.6):
        return g.add(g.pick("Softmax", "LogSoftmax"), x, axis=axis)
    return g.add("LayerNormalization", x, g.weights(x.fixed(-1)), g.weights(x.fixed(-1)))


@step(2)
def spelled_out_norm(g, x):
    axis = g.pick(-1, -1, _axis(g, x, least=2))
    need(x.least(axis) > 1)
    if g.chance(0.7):
        x = g.add("Sub", x, g.add("ReduceMean", x, [axis]))
    square = g.add("Pow", x, 2.0) if g.chance(0.5) else g.add("Mul", x, x)
    spread = g.add("Sqrt", g.add("Add", g.add("ReduceMean", square, [axis]), 1e-3))
    y = g.add("Div", x, spread)
    return g.add("Mul", y, g.weights(x.fixed(-1))) if g.chance(0.7) else y


@step(1)
def spelled_out_gelu(g, x):
    doubled = g.add("Add", g.add("Erf", g.add("Div", x, g.pick(np.sqrt(2), np.sqrt(2), 1.5))), 1.0)
    return g.add("Mul", g.add("Mul", x, doubled), 0.5)


def _convolve(g, x, strides):
    need(x.rank in (3, 4) and all(x.least(axis) > 0 for axis in range(2, x.rank)))
    channels, size, dilation = x.fixed(1), g.pick(1, 3, 3), g.pick(1, 1, 1, 2)
    groups = g.pick(1, 1, channels, 2 - channels % 2)
    maps = g.pick(channels, groups * (g.pick(*_FIXED_EXTENTS) if groups < 3 else 2))
    kernel = (channels // groups, *[size] * (x.rank - 2))
    return g.add(
        "Conv",
        x,
        g.weights(maps, *kernel, terms=np.prod(kernel)),
        g.pick(None, g.weights(maps)),
        group=groups,
        strides=[strides] * (x.rank - 2),
        dilations=[dilation] * (x.rank - 2),
        pads=[size // 2 * dilation] * (2 * x.rank - 4),
    )


@step(5)
def convolution(g, x):
    y = _convolve(g, x, g.pick(1, 1, 2))
    if g.chance(0.5):
        statistics = [g.weights(y.fixed(1)) for _ in range(3)]
        y = g.add("BatchNormalization", y, *statistics, g.rng.uniform(0.5, 2, y.fixed(1)))
    if y.shape == x.shape and g.chance(0.5):
        y = g.add("Add", y, x)
    return g.add("Relu", y) if g.chance(0.5) else y


@step(1)
def joined_convolutions(g, x):
    return g.add("Concat", _convolve(g, x, 1), g.add("Relu", _convolve(g, x, 1)), axis=1)


@step(2)
def pool(g, x):
    need(x.rank in (3, 4) and all(x.least(axis) > 0 for axis in range(1, x.rank)))
    name, axes = g.pick("MaxPool", "AveragePool", "GlobalAveragePool"), x.rank - 2
    if name == "GlobalAveragePool":
        return g.add(name, x)
    return g.add(
        name, x, kernel_shape=[3] * axes, strides=[g.pick(1, 2)] * axes, pads=[1] * 2 * axes
    )


def _some_steps(g, x, keeps):
    """One to three more steps, each of which keeps some property of the tensor."""
    wanted = len(g.nodes) + g.between(1, 3)
    for _ in range(12):
        with g.attempt():
            need(len(g.nodes) < wanted)
            y = g.pick(*_STEPS)(g, x)
            need(keeps(y) == keeps(x))
            x = y
    return x


@step(1)
def branch(g, x):
    if g.chance(0.6):
        condition = g.given([g.chance(0.5) for _ in range(g.bindings)])
    else:
        condition = g.add("Greater", _shape_of(g, x, _axis(g, x)), g.between(1, 4))
    sides, captured = {}, []
    for name in ("then_branch", "else_branch"):
        inner = g.nested()
        sides[name], reads = inner.as_subgraph([], [_some_steps(inner, x, lambda y: y.rank)])
        captured += reads
    return g.add("If", condition, captured=captured, **sides)


@step(1)
def loop(g, x):
    trips = [g.between(0, 3) for _ in range(g.bindings)]
    stacks = min(trips) > 0 and g.chance(0.6)  # No shape is specified for a stack of nothing.
    limit = g.given(trips) if g.chance(0.6) else max(trips)
    inner = g.nested()
    number, go_on = (g.tensor([np.array(first)] * g.bindings) for first in (0, True))
    carried = g.tensor(x.values, x.shadows)
    y = inner.add("Add", carried, inner.add("Cast", number, to=TensorProto.FLOAT))
    y = _some_steps(inner, y if g.chance(0.5) else carried, lambda y: y.shape)
    results = [inner.add("Less", number, 1) if g.chance(0.3) else go_on, y]
    if stacks:
        results.append(g.pick(carried, y))
    body, captured = inner.as_subgraph([number, go_on, carried], results)
    return g.add_several(len(results) - 1, "Loop", limit, True, x, captured=captured, body=body)[-1]
