"""Arithmetic, shape and indexing operators, where the backend tests do not reach: older opsets,
open and empty axes, constant operands and special values."""

import numpy as np
import pytest
from layer_cases import Case, Weight, check, floats, integers, listed, run

import om2

MOST, LEAST = 2**63 - 1, -(2**63)
X = floats(3, 4, 19)
EMPTY = floats(3, 0, 19)
WHOLE = integers(-9, 9, 3, 4, 19)
DIVISORS = np.array([[-4], [-1], [3], [7]])
SPECIAL = np.array([[-np.inf, -90, -2.5, -0.0, 0, 0.5, 3, 90, np.inf, np.nan]], np.float32)
TIES = integers(0, 5, 3, 70, dtype=np.float32)


def fixed(*values):
    return listed(values, int)


def given(*values):
    return np.array(values, int)


ARITHMETIC = [
    Case("Add", X, floats(4, 1)),
    Case("Sub", floats(3, 1, 1), floats(1, 4, 19)),
    Case("Mul", EMPTY, floats(1, 19)),
    Case("Div", WHOLE, DIVISORS),
    Case("Mod", WHOLE, DIVISORS),
    Case("Mod", WHOLE, DIVISORS, fmod=1),
    Case("Mod", fixed(-7, 7, 6), fixed(3, -3, -3)),
    Case("Pow", X, listed(3, int)),
    Case("Pow", WHOLE, listed(2.0)),
    Case("Pow", np.float32([-1, -1]), given(2**24 + 1, 2**24)),
    *(Case("Pow", SPECIAL, listed(exponent)) for exponent in (-1, -0.5, 0.5, 4, 2.5)),
    Case("Min", X, floats(19), floats(4, 1)),
    Case("Max", SPECIAL, SPECIAL.T, reference=True),
    Case("Mean", X, floats(19), floats(4, 1)),
    Case("Where", X > 0, floats(19), floats(4, 1)),
    Case("Clip", X, np.array(1, "f"), np.array(-1, "f")),
    Case("Clip", WHOLE, None, listed(2, int)),
    Case("Clip", SPECIAL[:, :-1], listed(0), tolerance=0),
    Case("PRelu", X, floats(4, 1)),
    Case("Softplus", SPECIAL),
    Case("Relu", SPECIAL, reference=True),
    Case("Gelu", X * 4, approximate="tanh"),
    Case("Cast", X * 50, to=6),
]

SHAPES = [
    Case("Reshape", X, fixed(0, -1)),
    Case("Reshape", X, given(0, -1, 2)),
    Case("Reshape", X, given(19, 0, 3)),
    Case("Reshape", EMPTY, given(0, 5), allowzero=1),
    Case("Reshape", EMPTY, fixed(-1, 57)),
    Case("Flatten", X, axis=3),
    Case("Squeeze", floats(3, 1, 2, 1), fixed(-1, 1)),
    Case("Unsqueeze", X, fixed(-1, 0, 2)),
    Case("Shape", X, start=2, end=1),
    Case("Concat", X, EMPTY, floats(3, 2, 19), axis=-2),
    Case("Split", X, outputs=3, axis=2, num_outputs=3),
    Case("Split", X, given(0, 3, 1), outputs=3, axis=1),
    Case("Expand", floats(4, 1), given(2, 1, 5)),
    Case("Expand", floats(4, 1), fixed(0)),
    Case("Tile", X, given(2, 1, 3)),
    Case("Tile", EMPTY, fixed(2, 2, 0)),
    Case("ConstantOfShape", given(2, 0, 3)),
    Case("Range", *map(np.array, (10, -3, -4))),
    Case("Range", *map(np.array, (10, 3, 4))),
    Case("Range", *(np.array(x, "f") for x in (0.5, 9, 0.75))),
    Case("Trilu", X, np.array(-1)),
    Case("OneHot", given(-1, 0, 7, 2, -9), np.array(5), np.float32([2, 3]), axis=0),
    Case("DepthToSpace", floats(2, 8, 3, 2), blocksize=2, mode="CRD"),
    Case("SpaceToDepth", floats(2, 3, 4, 6), blocksize=2),
    Case("CenterCropPad", X, given(7, 4), axes=[1, 2]),
]

PADS = [
    Case("Pad", X, given(0, -1, 2, 1, 2, -5), np.array(7, "f")),
    Case("Pad", EMPTY, fixed(0, 1, 0, 0, 2, 0)),
    *(Case("Pad", X, given(0, -1, 3, 0, 2, -4), mode=mode) for mode in ("edge", "reflect")),
    *(
        Case("Pad", X, fixed(9, 11), None, fixed(1), mode=mode, reference=True)
        for mode in ("edge", "wrap")
    ),
]

INDEXING = [
    Case("Gather", X, listed(-1, int), axis=1),
    Case("Gather", X, listed([[1, 3, 5], [2, 4, 6]], int), axis=2),
    Case("Gather", X, listed([[1, 3, 5], [2, 4, 7]], int), axis=2),
    Case("Gather", X, fixed(-1, 0, 1)),
    Case("Gather", X, fixed(-1, -3, -5), axis=2),
    Case("Gather", X, integers(-4, 4, 2, 5, dtype=np.int32), axis=1),
    Case("Gather", EMPTY, given(), axis=1),
    Case("GatherElements", X, integers(-19, 19, 2, 4, 23), axis=2),
    Case("GatherND", X, Weight(integers(-4, 4, 3, 5, 1)), batch_dims=1),
    Case(
        "ScatterElements", X, integers(-4, 4, 3, 9, 19), floats(3, 9, 19), axis=1, reduction="add"
    ),
    Case("ScatterND", X, listed([[2, -1], [0, 1]], int), floats(2, 19)),
    Case("ReverseSequence", X, given(3, 1, 2, 0)),
]

SEARCHES = [
    *(Case("ArgMax", TIES, axis=1, select_last_index=last) for last in (0, 1)),
    Case("ArgMin", WHOLE, axis=1, keepdims=0),
    Case("ArgMin", SPECIAL, axis=1, reference=True),
    Case("Hardmax", TIES),
    *(Case("TopK", TIES, given(k), outputs=2) for k in (0, 3, 31, 70)),
    Case("TopK", WHOLE, fixed(2), outputs=2, axis=1, largest=0),
    Case("NonZero", WHOLE > 3),
    Case("NonZero", EMPTY),
    Case("Compress", X, np.array([True, False, True]), axis=1),
    *(Case("Unique", TIES, outputs=4, sorted=order) for order in (0, 1)),
    Case("Unique", integers(0, 2, 2, 30), outputs=4, axis=1),
]

REDUCTIONS = [
    *(Case(f"Reduce{kind}", X, fixed(0, -1)) for kind in ("L1", "L2", "Mean", "LogSumExp")),
    *(Case(f"Reduce{kind}", EMPTY, fixed(1), reference=True) for kind in ("Sum", "Max", "Prod")),
    Case("ReduceMax", SPECIAL, reference=True),
    Case("ReduceMean", WHOLE, fixed(1), keepdims=0),
    Case("ReduceSum", np.ones((2, 3000), np.half), fixed(1)),
    Case("ReduceSumSquare", X, noop_with_empty_axes=1, reference=True),
    Case("Softmax", X, axis=0),
    Case("LogSoftmax", floats(3, 5, dtype=float)),
    Case("CumSum", floats(2, 5, 65), listed(1, int), exclusive=1, reverse=1),
    Case("CumSum", WHOLE, listed(-1, int)),
]

PRODUCTS = [
    Case("MatMul", floats(19), floats(2, 19, 5)),
    Case("MatMul", floats(2, 1, 3, 0), floats(4, 0, 5), reference=True),
    Case("MatMul", WHOLE, integers(-9, 9, 19)),
    Case("Gemm", floats(7, 3), floats(5, 7), floats(3, 1), transA=1, transB=1, alpha=2.0, beta=0.5),
    Case("Det", floats(2, 5, 5), tolerance=1e-4),
    Case("Einsum", X, floats(3, 19, 2), floats(2, 5), equation="bij,bjk,kl->lib"),
    Case("Einsum", floats(2, 1, 3, 4), floats(5, 4, 2), equation="...ij,...jA", reference=True),
    Case("Einsum", floats(3, 3, 2), floats(4), equation="iij,k->ki"),
]

OPSET_9 = [
    Case("Softmax", X),
    Case("Hardmax", X, axis=0),
    Case("Slice", X, starts=[1, -5], ends=[1000, -1], axes=[0, 2]),
    Case("Split", X, outputs=2, axis=1, split=[1, 3]),
    Case("Pad", X, pads=[0, 1, 2, 0, 3, 0], value=1.5),
    Case("Clip", SPECIAL[:, :-1], max=1.0),
    Case("ReduceSum", X, axes=[1], keepdims=0),
    Case("Unsqueeze", X, axes=[1]),
    Case("TopK", X, outputs=2, k=2),
    Case("Scatter", floats(3, 2), listed([[2, 0]], int), floats(1, 2)),
]

TABLES = {
    "arithmetic": (ARITHMETIC, 21),
    "shapes": (SHAPES, 21),
    "pads": (PADS, 21),
    "indexing": (INDEXING, 21),
    "searches": (SEARCHES, 21),
    "reductions": (REDUCTIONS, 21),
    "products": (PRODUCTS, 21),
    "opset 9": (OPSET_9, 9),
}


@pytest.mark.parametrize("open_shapes", [False, True], ids=["fixed", "open"])
@pytest.mark.parametrize("table", TABLES)
def test_agrees(table, open_shapes, tmp_path):
    check(*TABLES[table], tmp_path, open_shapes)


def test_opset_1(tmp_path):
    """No other implementation at hand runs these."""
    column = floats(4)
    cases = [
        (Case("Add", X, column, broadcast=1, axis=1), X + column[:, None]),
        (Case("PRelu", X, column), np.where(X < 0, X * column[:, None], X)),
        (Case("Cast", X, to="INT32"), X.astype(np.int32)),
        (Case("Reshape", X, shape=[0, -1]), X.reshape(3, -1)),
        (Case("Concat", X, X), np.concatenate([X, X], 1)),
        (Case("Tile", X, listed(2), listed(1)), np.tile(X, (1, 2, 1))),
        (Case("Pad", X, paddings=[1, 0, 0, 0, 2, 0]), np.pad(X, [(1, 0), (0, 2), (0, 0)])),
    ]
    for got, (_, expected) in zip(run([c for c, _ in cases], 1, tmp_path), cases, strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize(
    "case",
    [
        Case("Div", WHOLE, WHOLE * 0),
        Case("Gather", X, given(0, 3)),
        Case("Gather", X, given(LEAST)),
        Case("Gather", X, fixed(1, 2, 3)),
        Case("Gather", EMPTY, given(0), axis=1),
        Case("GatherElements", X, integers(0, 3, 3, 5, 19)),
        Case("ScatterND", X, given([0, MOST]), floats(1, 19)),
        Case("Reshape", X, given(5, -1)),
        Case("Reshape", X, given(-1, -1)),
        Case("Reshape", X, given(2**62 + 57, 4)),
        Case("Split", X, given(-1, 4), outputs=2),
        Case("Expand", X, given(-1, 1, 1)),
        Case("Tile", X, given(1, 2**62, 1)),
        Case("Pad", X, given(-4, 0, 0, 0, 0, 0)),
        Case("Pad", EMPTY, given(0, 1, 0, 0, 0, 0), mode="edge"),
        Case("Range", *(np.array(x, "f") for x in (0, 1, 0))),
        Case("TopK", X, given(20), outputs=2),
        Case("ArgMax", EMPTY, axis=1),
        Case("Compress", X, np.ones(5, bool), axis=1),
        Case("ReverseSequence", X, given(4, 1, 1, 1)),
    ],
    ids=repr,
)
def test_bad_input_fails_the_run(case, tmp_path):
    with pytest.raises(om2.Error) as failure:
        run([case], 21, tmp_path, open_shapes=True)
    assert not isinstance(failure.value, om2.InternalError | om2.ModelError)


@pytest.mark.parametrize(
    "case",
    [
        Case("Reshape", X),
        Case("Transpose", X, perm=[1, 0]),
        Case("Slice", X, fixed(0, 0), fixed(1)),
        Case("Pad", X, fixed(1, 1)),
        Case("Tile", X, fixed(2)),
        Case("Gather", X, listed([1.0])),
        Case("GatherND", X, fixed(0, 0, 0, 0)),
        Case("GatherND", X, fixed(0), batch_dims=-1),
        Case("Where", X, X, X),
        Case("Gelu", X, approximate="roughly"),
        Case("DepthToSpace", floats(1, 4, 2, 2), blocksize=0),
        *(Case("Einsum", X, equation=text) for text in ("ab", "abc->d", "abc->aa", "a.c", "abc,")),
    ],
    ids=repr,
)
def test_malformed_node_is_refused(case, tmp_path):
    with pytest.raises(om2.ModelError, match="case 0"):
        run([case], 21, tmp_path)
