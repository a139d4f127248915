"""Each pass fires on its pattern, holds back at a near miss, and keeps the result either way."""

import numpy as np
import onnxruntime
import pytest

import om2
from small_models import parse

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def number(value):
    return np.array(value, np.float32)


def integers(*values):
    return np.array(values, np.int64)


def check(model, feeds, tmp_path, **options):
    """Compiles the model, compares it with ONNX Runtime on each feed, and gives the summary."""
    content = model.SerializeToString()
    summary = om2.compile(content, tmp_path / "model.om2", targets="native", **options)
    loaded = om2.load(tmp_path / "model.om2")
    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    reference = onnxruntime.InferenceSession(content, plain)
    for feed in feeds:
        for ours, theirs in zip(loaded.run(feed).values(), reference.run(None, feed), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, strict=True)
    return summary


NORM = """
    mean = ReduceMean(x, {mean_axes})
    centred = Sub(x, mean)
    squares = Pow(centred, two)
    variance = ReduceMean(squares, last)
    shifted = Add(variance, epsilon)
    deviation = Sqrt(shifted)
    y = Div({numerator}, deviation)
"""
GELU = """
    scaled = Div(x, {divisor})
    error = Erf(scaled)
    gate = Add(error, one)
    halved = Mul(half, x)
    y = Mul(gate, halved)
"""
ATTENTION = """
    keys = Transpose<perm = [0, 2, 1]>(x)
    queries = Mul(x, half)
    dots = MatMul(queries, keys)
    masked = Add(dots, mask)
    weights = Softmax<axis = {axis}>(masked)
    {last}
"""
CONV = """
    features = Conv<pads = [1, 1]>(x, filters, bias)
    normal = BatchNormalization(features, scale, bias, bias, variance_of)
    y = {last}
"""
CONSTANTS = {
    "two": number(2),
    "one": number(1),
    "half": number(0.5),
    "root_two": number(2**0.5),
    "epsilon": number(1e-5),
    "last": integers(-1),
    "middle": integers(1),
    "mask": floats(12),
    "filters": floats(12, 12, 3),
    "bias": floats(12),
    "scale": floats(12),
    "variance_of": floats(12) ** 2 + 1,
    "matrix": floats(12, 12),
    "heads": integers(2, 12, 3, 4),
    "flat": integers(2, 12, 12),
    "wide": integers(200, 12, 12),
}
CASES = {
    "layer norm": (NORM.format(mean_axes="last", numerator="centred"), "recognise-norms", 1, 1),
    "centred along another axis: only the RMS part": (
        NORM.format(mean_axes="middle", numerator="centred"),
        "recognise-norms",
        1,
        2,
    ),
    "another numerator": (NORM.format(mean_axes="last", numerator="x"), "recognise-norms", 0, 3),
    "gelu": (GELU.format(divisor="root_two"), "recognise-gelu", 1, 1),
    "a gelu that is halved last, before a matmul": (
        """scaled = Div(x, root_two) error = Erf(scaled) gate = Add(error, one)
           gated = Mul(x, gate) halved = Mul(gated, half) y = MatMul(halved, matrix)""",
        "recognise-gelu",
        1,
        2,
    ),
    "erf of another scale": (GELU.format(divisor="two"), "recognise-gelu", 0, 1),
    "attention": (
        ATTENTION.format(axis=-1, last="y = MatMul(weights, x)"),
        "recognise-attention",
        1,
        1,
    ),
    "softmax over the queries": (
        ATTENTION.format(axis=1, last="y = MatMul(weights, x)"),
        "recognise-attention",
        0,
        None,
    ),
    "the weights have a second reader": (
        ATTENTION.format(axis=-1, last="mixed = MatMul(weights, x) y = Add(mixed, weights)"),
        "recognise-attention",
        0,
        3,
    ),
    "batch norm": (CONV.format(last="Relu(normal)"), "fold-batch-norm", 1, None),
    "the convolution has a second reader": (
        CONV.format(last="Add(normal, features)"),
        "fold-batch-norm",
        0,
        None,
    ),
    "an epilogue through a reshape and a transpose": (
        """product = MatMul(x, matrix)
           split = Reshape(product, heads)
           turned = Transpose<perm = [0, 2, 1, 3]>(split)
           bent = Tanh(turned)
           back = Transpose<perm = [0, 2, 1, 3]>(bent)
           y = Reshape(back, flat)""",
        "fuse-epilogues",
        1,
        1,
    ),
    "a broadcast operand is not computed over and over": (
        "row = ReduceMax(x, middle) bent = Exp(row) y = Add(x, bent)",
        "fuse-maps",
        0,
        2,
    ),
    "a constant product": (
        "square = MatMul(matrix, matrix) y = Add(x, square)",
        "fold-constants",
        1,
        1,
    ),
    "a constant that would grow": (
        "many = Expand(matrix, wide) y = MatMul(many, x_first)",
        "fold-constants",
        0,
        1,
    ),
}


@pytest.mark.parametrize("why", CASES)
def test_pass(why, tmp_path):
    nodes, name, rewrites, tasks = CASES[why]
    used = {key: value for key, value in CONSTANTS.items() if key in nodes}
    inputs = {"x_first": floats(1, 12, 12)} if "x_first" in nodes else {"x": floats(2, 12, 12)}
    ((input_name, x),) = inputs.items()
    model = parse(
        f"g (float{list(x.shape)} {input_name}) => (float[?, ?, ?] y) {{ {nodes} }}", **used
    )
    summary = check(model, [inputs], tmp_path)
    assert summary.rewrites[name] == rewrites
    assert tasks in (None, summary.tasks)


def test_concat_costs_no_task_when_its_parts_are_computed(tmp_path):
    model = parse(
        """g (float[2, 12] x) => (float[?, ?] y) {
            a = Exp(x) b = MatMul(x, matrix) y = Concat<axis = 1>(a, b) }""",
        matrix=CONSTANTS["matrix"],
    )
    assert check(model, [{"x": floats(2, 12)}], tmp_path).tasks == 2


def test_a_shuffle_writes_straight_into_a_concat(tmp_path):
    model = parse(
        """g (float[1, 8, 3, 3] x, float[1, 2, 6, 6] skip) => (float[?, ?, ?, ?] y) {
            a = Exp(skip) b = DepthToSpace<blocksize = 2>(x) y = Concat<axis = 1>(a, b) }"""
    )
    feed = {"x": floats(1, 8, 3, 3), "skip": floats(1, 2, 6, 6)}
    assert check(model, [feed], tmp_path).tasks == 2


def test_tuning_keeps_the_results_and_is_done_once(tmp_path, monkeypatch):
    monkeypatch.setenv("OM2_CACHE_DIR", str(tmp_path / "cache"))
    model = parse(
        """g (float[n, 3, 9, 7] x) => (float[?, ?, ?, ?] y) {
            a = Conv<pads = [1, 1, 1, 1]>(x, first) y = Conv(a, second) }""",
        first=floats(16, 3, 3, 3) / 5,
        second=floats(17, 16, 3, 3) / 12,
    )
    archives, timed = [], []
    for _ in range(2):
        stages = set()
        feeds = [{"x": floats(2, 3, 9, 7)}]
        check(model, feeds, tmp_path, tune=True, progress=lambda s, *_, seen=stages: seen.add(s))
        archives.append((tmp_path / "model.om2").read_bytes())
        timed.append("tuning" in stages)
    assert timed == [True, False]
    assert archives[0] == archives[1]


def test_a_name_that_two_axes_share_may_lie(tmp_path):
    model = parse(
        """g (float[n, m] a, float[n, m] b) => (float[?, ?] sum, float[?, ?] head) {
            sum = Add(a, b) head = Slice(a, zero, three, zero) }""",
        zero=integers(0),
        three=integers(3),
    )
    shapes = [((5, 9), (5, 9)), ((1, 9), (5, 1)), ((2, 1), (1, 9)), ((0, 9), (1, 9))]
    check(model, [{"a": floats(*a), "b": floats(*b)} for a, b in shapes], tmp_path)
    with pytest.raises(om2.Error, match=r"\(Add\): cannot broadcast \[2, 9\] with \[3, 9\]"):
        om2.load(tmp_path / "model.om2").run({"a": floats(2, 9), "b": floats(3, 9)})


def test_a_gear_adds_kernels_but_no_weights(tmp_path):
    model = parse(
        "g (float[n, 12] x) => (float[?, ?] y) { y = MatMul(x, matrix) }",
        matrix=CONSTANTS["matrix"],
    )
    feeds = [{"x": floats(rows, 12)} for rows in (1, 4, 5, 0)]
    plain = check(model, feeds, tmp_path)
    geared = check(model, feeds, tmp_path, gears=[{"n": 1}, {"n": 4}])
    assert geared.kernels == plain.kernels + 2
    assert geared.weight_bytes == plain.weight_bytes


def test_equal_options_give_equal_bytes_whatever_the_cache_holds(tmp_path, monkeypatch):
    nodes = CONV.format(last="Relu(normal)")
    used = {key: value for key, value in CONSTANTS.items() if key in nodes}
    content = parse(f"g (float[n, 12, 12] x) => (float[?, ?, ?] y) {{ {nodes} }}", **used)
    monkeypatch.setenv("OM2_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("cold.om2", "warm.om2"):
        om2.compile(content.SerializeToString(), tmp_path / name, targets="native")
    assert (tmp_path / "cold.om2").read_bytes() == (tmp_path / "warm.om2").read_bytes()


def test_attention_gives_zeros_for_a_blind_query_and_keeps_a_nan_in_the_data(tmp_path):
    model = parse(
        """g (float[1, 1, 3, 4] q, float[1, 1, 2, 4] k, bool[3, 2] mask) => (float[?, ?, ?, ?] y) {
            y = Attention(q, k, k, mask) }""",
        opset=23,
    )
    summary = om2.compile(model.SerializeToString(), tmp_path / "model.om2", targets="native")
    assert summary.rewrites["recognise-attention"] == 1
    q, k = floats(1, 1, 3, 4), floats(1, 1, 2, 4)
    q[0, 0, 1, 0] = np.nan
    mask = np.array([[False, False], [True, True], [False, True]])
    y = om2.load(tmp_path / "model.om2").run({"q": q, "k": k, "mask": mask})["y"]
    np.testing.assert_array_equal(y[0, 0], [np.zeros(4), np.full(4, np.nan), k[0, 0, 1]])


def test_a_model_without_inputs_folds_whole(tmp_path):
    model = parse("g () => (float[200] y) { a = Exp(w) y = Sin(a) }", w=floats(200))
    assert check(model, [{}], tmp_path).rewrites["fold-constants"] == 1


def test_concats_nest_to_any_depth(tmp_path):
    links = " ".join(f"x{i + 1} = Concat<axis = 0>(x{i}, x0)" for i in range(200))
    model = parse(f"g (float[n, 4] x0) => (float[?, 4] x200) {{ {links} }}")
    assert check(model, [{"x0": floats(2, 4)}], tmp_path).tasks == 201 + 3
