"""Small models that the tests of the CUDA device share, so that few are compiled."""

import ml_dtypes
import numpy as np

from small_models import WEIGHTS, identities, parse

SHARED_TYPES = [*"?bBhHiIlLefd", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
TABLE_BYTES = 48 << 20


def encoder():
    """Has a lookup that can fail, and enough tasks between its inputs and outputs to record."""
    model = parse(
        """encoder (int64[b, n] ids, float[b, n, 8] x, bool[b, n, 1] keep)
                => (float[b, n, 8] y, float[b, 8] pooled) {
            rows = Gather(table, ids)
            first = MatMul(rows, w)
            hidden = Softmax(first)
            second = MatMul(hidden, table)
            mixed = Softmax(second)
            product = MatMul(mixed, w)
            sum = Add(product, x)
            weights = Softmax(sum)
            y = Where(keep, weights, x)
            pooled = ReduceSum<keepdims = 0>(y, one)
        }""",
        table=WEIGHTS,
        w=WEIGHTS.T,
        one=np.array([1]),
    )
    model.graph.node[0].name = "embedding"
    return model


def encoder_inputs(batch=2, length=5, seed=0):
    random = np.random.default_rng(seed)
    return {
        "ids": random.integers(8, size=(batch, length)),
        "x": random.standard_normal((batch, length, 8), np.float32),
        "keep": random.random((batch, length, 1)) < 0.7,
    }


def assert_encoded(outputs, inputs):
    def softmax(scores):
        return np.exp(scores) / np.exp(scores).sum(2, keepdims=True)

    mixed = softmax(softmax(WEIGHTS[inputs["ids"]] @ WEIGHTS.T) @ WEIGHTS)
    y = np.where(inputs["keep"], softmax(mixed @ WEIGHTS.T + inputs["x"]), inputs["x"])
    assert_same(outputs, {"y": y, "pooled": y.sum(1)})


def assert_same(outputs, expected):
    assert list(outputs) == list(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(
            np.asarray(outputs[name]), value, rtol=1e-4, atol=1e-5, err_msg=name, strict=True
        )


def every_type():
    types = [*SHARED_TYPES, ml_dtypes.uint4]
    return identities([(np.dtype(dtype).name, dtype, ["n", 3]) for dtype in types])


def every_types_inputs():
    values = np.arange(15).reshape(5, 3)
    return {
        np.dtype(dtype).name: values.astype(dtype) for dtype in [*SHARED_TYPES, ml_dtypes.uint4]
    }


def large_table(operator):
    """One of a family with the same weight, whose row i is full of i."""
    count = TABLE_BYTES // 4096
    return parse(
        f"""large (int64[n] ids) => (float[n, 1024] rows, float[m] y) {{
            rows = Gather(table, ids)
            x = Cast<to = 1>(ids)
            both = Concat<axis = 0>(x, x)
            y = {operator}(both)
        }}""",
        table=np.arange(count, dtype=np.float32).repeat(1024).reshape(count, 1024),
    )


def growing():
    """Its intermediate tensor has `inner` rows of 1,024, and its second output `outer` elements."""
    return parse(
        """growing (float[1, 1024] x, int64[2] inner, int64[1] outer)
                => (float[1, 16] y, float[n] filled) {
            wide = Expand(x, inner)
            sums = CumSum(wide, zero)
            product = MatMul(sums, w)
            y = ReduceMax(product, zeros)
            filled = ConstantOfShape(outer)
        }""",
        w=np.ones((1024, 16), np.float32),
        zero=np.array(0),
        zeros=np.array([0]),
    )
