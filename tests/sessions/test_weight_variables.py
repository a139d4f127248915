"""Weights that --variable lets a session replace, and the forms in which models read them."""

import gc
import threading

import ml_dtypes
import numpy as np
import pytest

import om2
from session_models import assert_close, floats, layer, trainer
from small_models import parse

X = floats(3, 40)
W = floats(40, 21)


@pytest.fixture(scope="module")
def layer_archive(build):
    return build(layer(W), variables="w")


@pytest.fixture
def dense(layer_archive):
    return om2.load(layer_archive)


def convolutions(w):
    return parse(
        """convolutions (float[1, 18, 7, 7] x) => (float[] y) {
            a = Conv<strides = [2, 2], group = 2>(x, "w.grouped")
            b = Conv<pads = [1, 1, 1, 1], group = 20>(a, "w.depthwise")
            y = Conv(b, "w.pointwise", "w.bias")
        }""",
        **w,
    )


def tied(w):
    return parse(
        """tied (int64[3] x) => (float[] y) {
            e = Gather("w.table", x)
            t = Transpose("w.table")
            y = MatMul(e, t)
        }""",
        **w,
    )


def batched(w):
    return parse('batched (float[2, 3, 5, 9] x) => (float[] y) { y = MatMul(x, "w.b") }', **w)


def in_a_branch(w):
    model = parse(
        """branch (float[2, 9] x) => (float[] y) {
            m = ReduceMax<keepdims = 0>(x)  c = Cast<to = 9>(m)
            y = If(c) <then_branch = a () => (float[] u) { u = MatMul(x, "w.inner") },
                       else_branch = b () => (float[] v) { v = Identity(x) }>
        }""",
        **w,
    )
    model.graph.node[2].attribute[0].g.initializer.append(model.graph.initializer.pop())
    return model


@pytest.mark.parametrize(
    ("make", "x", "shapes"),
    [
        (
            convolutions,
            floats(1, 18, 7, 7),
            {
                "w.grouped": (20, 9, 3, 3),
                "w.depthwise": (20, 1, 3, 3),
                "w.pointwise": (33, 20, 1, 1),
                "w.bias": (33,),
            },
        ),
        (tied, np.array([0, 49, 7]), {"w.table": (50, 12)}),
        (batched, floats(2, 3, 5, 9), {"w.b": (3, 9, 17)}),
        (in_a_branch, floats(2, 9), {"w.inner": (9, 9)}),
    ],
)
def test_after_set_results_equal_those_of_a_model_compiled_with_that_weight(build, make, x, shapes):
    old, new = ({name: floats(*shape) for name, shape in shapes.items()} for _ in range(2))
    model, session = om2.load(build(make(old), variables="w.*")), om2.Session()
    for weights in (old, new):
        expected = om2.load(build(make(weights))).run({"x": x})["y"]
        np.testing.assert_array_equal(model.run({"x": x}, session=session)["y"], expected)
        session.set(new)


def test_a_weight_is_packed_once_for_each_value(dense):
    session = om2.Session(dense)
    for writes in (1, 2, 3):
        session.set("w", w := floats(40, 21))
        for _ in range(3):
            assert_close(dense.run({"x": X}, session=session)["y"], X @ w)
        assert session.stats().conversions == writes
        np.testing.assert_array_equal(session.get("w"), w)


def test_sessions_share_the_archives_value_and_return_to_it(dense):
    assert_close(dense.run({"x": X})["y"], X @ W)
    session = om2.Session(dense)
    np.testing.assert_array_equal(session.get("w"), W)
    session.set("w", -W)
    session.reset("w")
    assert_close(dense.run({"x": X}, session=session)["y"], X @ W)
    assert session.stats().conversions == 0


def test_a_run_that_overlaps_a_set_sees_one_value(build):
    source = parse(
        "two (float[1, 256] x) => (float[] y) { h = MatMul(x, a)  y = MatMul(h, b) }",
        a=np.ones((256, 256), np.float32),
        b=np.ones((256, 256), np.float32),
    )
    model = om2.load(build(source, variables="*"))
    session, seen, done = om2.Session(model), set(), threading.Event()

    def run():
        while not done.is_set():
            y = model.run({"x": np.ones((1, 256), np.float32)}, session=session)["y"]
            seen.add(tuple(np.unique(y / 256**2)))

    threads = [threading.Thread(target=run) for _ in range(2)]
    for thread in threads:
        thread.start()
    writes = 0
    while writes < 300 or len(seen) < 2:
        writes += 1
        session.set(dict.fromkeys("ab", np.full((256, 256), 1 + writes % 2, np.float32)))
    done.set()
    for thread in threads:
        thread.join()
    assert seen == {(1,), (4,)}


@pytest.mark.parametrize("transposed", [False, True])
def test_a_bundle_shares_plain_float32_as_packed_float16(build, transposed, capsys):
    w = floats(*((21, 300) if transposed else (300, 21)))
    models = {"train": trainer(*w.shape), "infer": layer(np.float16(w), transposed=transposed)}
    archive = build(models, state="w=better", variables="w", print_after="plan")
    assert "matmul packed" in capsys.readouterr().out
    train, infer = (om2.load(archive, model=name) for name in models)
    session = om2.Session(train, infer)
    session.set("w", w)
    x = floats(5, 300, dtype=np.float16)
    for writes in (1, 2, 3):
        step = floats(*w.shape)
        train.run({"step": step}, session=session)
        w = w + step
        rounded = np.float32(np.float16(w.T if transposed else w))
        for _ in range(3):
            assert_close(infer.run({"x": x}, session=session)["y"], np.float32(x) @ rounded, 1e-3)
        stats = session.stats()
        assert (stats.conversions, stats.converted_bytes) == (writes, writes * 300 * 32 * 2)
    np.testing.assert_array_equal(session.get("w"), w)  # Nothing flows back.


def test_channels_last_state_is_packed_in_two_steps(build):
    smooth = parse(
        "smooth (float[5, 4, 3, 3] w) => (float[] next) { next = Conv(w, k) }", k=floats(4, 4, 1, 1)
    )
    use = parse("use (float[1, 4, 3, 3] x) => (float[] y) { y = Conv(x, w) }", w=floats(5, 4, 3, 3))
    archive = build({"smooth": smooth, "use": use}, state="w=next", variables="w")
    session = om2.Session(user := om2.load(archive, model="use"))
    om2.load(archive, model="smooth").run({}, session=session)
    before, x = session.stats().conversions, floats(1, 4, 3, 3)
    y = user.run({"x": x}, session=session)["y"]
    assert_close(y.ravel(), np.einsum("mchw,nchw->m", session.get("w"), x))
    assert session.stats().conversions == before + 2


def test_the_same_name_with_another_shape_names_both_models(build, dense):
    other = om2.load(build(trainer(40, 22), state="w=better"))
    session = om2.Session(dense)
    with pytest.raises(om2.ArgumentError, match=r"\[40, 21\] in model 'layer'.*model 'trainer'"):
        other.run({"step": floats(40, 22)}, session=session)
    assert_close(dense.run({"x": X}, session=session)["y"], X @ W)


def test_an_unloaded_model_has_no_say(build, layer_archive):
    session = om2.Session(om2.load(layer_archive))
    gc.collect()
    om2.load(build(trainer(40, 22), state="w=better")).run(
        {"step": floats(40, 22)}, session=session
    )
    assert session.shapes() == {"w": (40, 22)}


def test_a_variable_starts_once_from_its_source(build):
    half = om2.load(build(layer(np.float16(W)), variables="w", variable_sources={"w": "master"}))
    session, x = om2.Session(half), np.float16(X)
    with pytest.raises(om2.ArgumentError, match="starts from 'master', which has no value"):
        half.run({"x": x}, session=session)
    session.set("master", np.float64(2 * W))
    half.run({"x": x}, session=session)
    session.set("master", W)
    np.testing.assert_array_equal(session.get("w"), np.float16(2 * W))
    session.copy("w", "master")
    np.testing.assert_array_equal(session.get("w"), np.float16(W), strict=True)


TYPES = [np.float32, np.float16, ml_dtypes.bfloat16, np.float64, np.int8, np.uint64, np.bool_]


@pytest.mark.parametrize("source", TYPES)
def test_copy_casts_as_numpy_does(source):
    session = om2.Session()
    values = np.abs(floats(3, 700) * 20).astype(source)
    for target in TYPES:
        session.set({"a": values, "b": np.zeros(1, target)})
        session.copy("b", "a")
        np.testing.assert_array_equal(session.get("b"), values.astype(target), strict=True)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"w": W.T}, r"is given float32\[21, 40\], but model 'layer'"),
        ({"w": np.float64(W)}, "is given float64"),
        ({"w": -W, "wieght": W}, "no variable 'wieght'"),
        ({"w": None}, "not a tensor"),
    ],
)
def test_a_wrong_set_changes_nothing(dense, values, cause):
    session = om2.Session(dense)
    with pytest.raises(om2.ArgumentError, match=cause):
        session.set(values)
    np.testing.assert_array_equal(session.get("w"), W)


def test_a_value_set_before_its_model_came_is_checked_by_the_run(dense):
    session = om2.Session()
    session.set("w", W.T)
    with pytest.raises(om2.ArgumentError, match=r"'w' is float32\[21, 40\], but model 'layer'"):
        dense.run({"x": X}, session=session)
