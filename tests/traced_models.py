"""Models for the tests of profiles, dumps, comparisons and pages."""

import numpy as np
from onnx import TensorProto, helper

from small_models import parse

AWKWARD_NAMES = [
    "it's \"quoted\" (Add)' (x",
    "</script><script>document.title='owned'</script><!--",
    "<img src=x onerror=document.title='owned'>",
    "../../escape",
    "..",
    "/absolute/path",
    "índice/层\u2028{{data}}",
    "line\nbreak\x1b[31m",
    "é" * 300 + "a",
    "é" * 300 + "b",
    "a/b",
    "a_b",
    "index.jsonl",
    "x[0]",
]


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def named(model):
    """Calls each node after its operator and its output."""
    for node in model.graph.node:
        node.name = f"{node.op_type.lower()}_{node.output[0]}"
    return model


def network(**changed):
    """Channels-last, a folded norm, parts of a Concat, views and packed weights."""
    weights = {
        "w1": random(8, 3, 3, 3),
        "scale": random(8, 1, 1),
        "w2": random(8, 1, 3, 3),
        "w3": random(4, 8, 1, 1),
        "w4": random(12, 16),
        "bias": random(16),
        "w5": random(16, 5),
        "rows": np.array([0, 12, -1]),
    }
    text = """network (float[batch, 3, 6, 6] x) => (float[batch, 36, 5] y) {
        first = Conv <pads = [1, 1, 1, 1]> (x, w1)
        scaled = Mul(first, scale)
        active = Relu(scaled)
        depthwise = Conv <pads = [1, 1, 1, 1], group = 8> (active, w2)
        pointwise = Conv(active, w3)
        joined = Concat <axis = 1> (depthwise, pointwise)
        flat = Reshape(joined, rows)
        tokens = Transpose <perm = [0, 2, 1]> (flat)
        product = MatMul(tokens, w4)
        shifted = Add(product, bias)
        soft = LogSoftmax(shifted)
        y = MatMul(soft, w5)
    }"""
    return named(parse(text, **(weights | changed)))


def attention(mask=-np.inf):
    """Scales that a pass moves, and a mask that is a tensor of its own."""
    text = """attention (float[6, 8] x, bool[6, 6] keep) => (float[6, 6] y, float[6, 6] z) {
        q = MatMul(x, w)
        k = Transpose(q)
        q_scaled = Mul(q, half)
        k_scaled = Mul(k, half)
        scores = MatMul(q_scaled, k_scaled)
        mask = Where(keep, zero, never)
        masked = Add(scores, mask)
        y = Softmax(masked)
        z = Softmax <axis = 0> (mask)
    }"""
    numbers = {"half": 0.5, "zero": 0, "never": mask}
    return named(
        parse(text, w=random(8, 8), **{k: np.array(v, np.float32) for k, v in numbers.items()})
    )


def growing_loop():
    """Doubles the length of a vector in each of three passes."""
    text = """growing (float[n] x, int64 passes) => (float[m] y) {
        y = Loop(passes, , x) <body = pass (int64 i, bool go, float[k] old)
                                          => (bool on, float[l] new) {
            on = Identity(go)
            twice = Concat <axis = 0> (old, old)
            new = Neg(twice)
        }>
    }"""
    return parse(text)


def chain(names):
    """A task for each name, which its node and its output both have."""
    nodes = [
        helper.make_node("Softmax", [source], [name], name)
        for source, name in zip(["x", *names], names, strict=False)
    ]
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [2, 8]) for n in ("x", names[-1]))
    graph = helper.make_graph(nodes, "chain", [x], [y])
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def layers(size=256):
    """Enough work for several threads."""
    text = f"""layers (float[batch, {size}] x) => (float[batch, {size}] y) {{
        product = MatMul(x, w)
        hidden = Relu(product)
        y = MatMul(hidden, w)
    }}"""
    return named(parse(text, w=random(size, size)))
