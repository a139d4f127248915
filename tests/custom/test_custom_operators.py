"""What an operator can do, with those of operators.cpp."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import helper, numpy_helper

import om2
import small_models

X = np.arange(8, dtype=np.float32).reshape(2, 4)
TABLE = np.float32([1, 2, 3, 4])


def test_state_belongs_to_the_node_in_branches_loops_and_functions(source, build):
    file = source(
        """main (float[n, 4] x, int64 passes, bool flag) => (float[n, 4] y) {
            a = test.AddSums(x, t)
            b = Loop(passes, , a) <body = body (int64 i, bool c, float[n, 4] v)
                                            => (bool go_on, float[n, 4] w) {
                go_on = Identity(c)
                w = test.AddSums(v, u)
            }>
            y = If(flag) <then_branch = yes () => (float[n, 4] p) { p = local.Twice(b, t, u) },
                          else_branch = no () => (float[n, 4] q) { q = Neg(b) }>
        }
        <domain: "local", opset_import: ["test": 1]>
        Twice (v, first, second) => (w) {
            once = test.AddSums(v, first)
            w = test.AddSums(once, second)
        }""",
        t=TABLE,
        u=10 * TABLE,
    )
    model, sums = om2.load(build(file)), TABLE.cumsum()
    for passes, flag, y in [(3, True, X + 42 * sums), (0, False, -X - sums)]:
        assert_array_equal(model.run({"x": X, "passes": passes, "flag": flag})["y"], y)


def test_a_node_is_prepared_once_for_all_its_variants_and_gears(source, build):
    file = source(
        """main (float[n] x, float[m] z) => (int64[4] of_input, int64[4] of_shape, int64[4] of_t) {
            sum = Add(x, z)
            shape = Shape(sum)
            of_input = test.Witness(sum)
            of_shape = test.Witness(shape)
            of_t = test.Witness(t)
        }""",
        t=TABLE,
    )
    model = om2.load(build(file, gears=[{"n": 2, "m": 2}, {"n": 3, "m": 3}]))
    for run, (n, m) in enumerate([(2, 2), (3, 3), (4, 4), (4, 1)]):
        outputs = model.run({"x": TABLE[:n], "z": TABLE[:m]})
        # The shape is a constant in each gear, but not the same one.
        expected = [[1, False, -1, run], [2, False, 1, run], [3, True, 4, run]]
        assert_array_equal(list(outputs.values()), expected)


def test_equal_nodes_on_constants_are_neither_folded_nor_merged(source, build):
    file = source(
        """main () => (int64[4] y) {
            doubled = Add(t, t)
            a = test.Witness(doubled)
            b = test.Witness(doubled)
            y = Add(a, b)
        }""",
        t=np.ones(200, np.float32),
    )
    model = om2.load(build(file))
    assert [model.run({})["y"].tolist() for _ in range(2)] == [[3, 2, 400, 0], [3, 2, 400, 2]]


def test_state_replaces_a_computed_weight_and_is_stored_once(source, library, tmp_path):
    halves = np.arange(2048, dtype=np.float16).reshape(32, 64) % 7
    file = source(
        """main (float[2048] x) => (float[2048] y) {
            wide = Cast<to = 1>(halves)
            turned = Transpose(wide)
            t = Reshape(turned, flat)
            a = test.AddSums(x, t)
            y = test.AddSums(a, t)
        }""",
        halves=halves,
        flat=np.int64([-1]),
    )
    summary = om2.compile(file, tmp_path / "a.om2", custom_ops=library("test_operators"))
    assert summary.weight_bytes == 4 * halves.size
    y = om2.load(tmp_path / "a.om2").run({"x": np.zeros(2048, np.float32)})["y"]
    assert_array_equal(y, 2 * halves.T.astype(np.float32).cumsum())


def test_extents_are_computed_and_checked_in_each_run(source, build):
    file = source("""main (float[n, k] a, float[m, l] b) => (uint8[?, ?, ?, ?, ?, ?] y) {
        [sums] y = test.Arithmetic(a, b)
    }""")
    model = om2.load(build(file))

    def shape_for(a, b):
        return model.run({"a": np.zeros(a, np.float32), "b": np.zeros(b, np.float32)})["y"].shape

    assert shape_for((5, 2), (3, 2)) == (8, 15, 3, 3, 5, 3)
    assert shape_for((0, 1), (9, 1)) == (9, 0, 0, 0, 9, 0)
    for a, b, cause in [
        ((5, 2), (3, 4), r"the columns differ \(2 is not 4\)"),
        ((13, 2), (3, 2), "thirteen rows"),
        ((5, 2), (10, 2), "too many rows"),
        ((3, 0), (3, 0), "infer gives the extent -1"),
    ]:
        with pytest.raises(om2.ArgumentError, match=f"'sums'.*'libtest_operators.so': {cause}"):
            shape_for(a, b)


def test_a_shape_may_come_from_the_elements_of_an_input(source, build):
    model = om2.load(build(source("main (int64[2] s) => (float[?, ?] y) { y = test.Ones(s) }")))
    for shape in [(2, 3), (0, 5)]:
        assert_array_equal(model.run({"s": np.int64(shape)})["y"], np.ones(shape))


@pytest.mark.parametrize("x", [[[3, -1, 1, 5], [6, 7, 8, 9]], [[-1], [1]], [[], []]])
def test_extents_that_depend_on_data_and_optional_values(source, build, x):
    file = source("""main (float[2, n] x, float t)
                            => (float[2, ?] sum, int64[?] numbers, float[2, ?] over_t) {
        columns, numbers = test.Columns(x)
        floats = Cast<to = 1>(numbers)
        sum = Add(columns, floats)
        over_t = test.Columns(x, , t)
    }""")
    x = np.float32(x)
    outputs = om2.load(build(file)).run({"x": x, "t": np.float32(2)})
    numbers = np.flatnonzero(x[0] > 0)
    assert_array_equal(outputs["numbers"], numbers)
    assert_array_equal(outputs["sum"], x[:, numbers] + numbers)
    assert_array_equal(outputs["over_t"], x[:, x[0] > 2])


def test_a_tracer_sees_the_task_and_no_stale_memory(source, build):
    file = source("main (float[2, n] x) => (float[2, ?] y) { [picker] y = test.Columns(x) }")
    model, records = om2.load(build(file)), []
    model.run({"x": np.full((2, 4), np.inf, np.float32)})
    tracer = om2.Tracer(on_profile=records.append, check_finite=True)
    assert_array_equal(model.run({"x": X - 2}, tracer=tracer)["y"], [[1], [5]])
    assert (records[0].kind, records[0].nodes) == ("custom", (("picker", "Columns"),))


def test_attributes_of_every_kind_reach_the_loaded_model(source, build):
    file = source("main () => (double[?] y) { y = test.Attributes() }")
    model = onnx.load(file)
    attributes = {
        "i": -3,
        "f": float("inf"),
        "ints": [2**40, 5],
        "floats": [0.5],
        "s": b"a\0b",
        "strings": [b"", b"c"],
        "t": numpy_helper.from_array(np.int16([[7, 8, 9]])),
    }
    model.graph.node[0].attribute.extend(helper.make_attribute(*a) for a in attributes.items())
    y = om2.load(build(small_models.save(model, file))).run({})["y"]
    assert y.tolist() == [-3, np.inf, 0.25, 2**40, 5, 0.5, 97, 0, 98, 0, 1, 99, 1, 3, 7, 8, 9]


def test_memory_and_threads_while_many_threads_run_the_model(source, build):
    file = source("""main (float[m, n] x) => (float[n, m] y) {
        turned = Transpose(x)
        y = test.SortRows(turned, turned)
    }""")
    model = om2.load(build(file))

    def check(seed):
        x = np.random.default_rng(seed).random((1 + seed % 90, 50), np.float32)
        assert_array_equal(model.run({"x": x})["y"], np.sort(x.T) + x.T)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(check, range(200)))


@pytest.mark.parametrize(("opset", "version"), [(2, 2), (4, 2), (5, 5), (9, 5)])
def test_the_opset_chooses_the_version(source, build, opset, version):
    file = source("main (float[2, 4] x) => (float[2, 4] y) { y = test.AddVersion(x) }", opset)
    assert_array_equal(om2.load(build(file)).run({"x": X})["y"], X + version)


def test_an_operator_wins_over_a_function_and_over_a_built_in_one(source, build, fill):
    file = source("""main (float[2, 4] x) => (float[2, 4] y, float[2, 4] z) {
            y = test.Fill(x)
            z = Relu(x)
        }
        <domain: "test", opset_import: ["": 21]> Fill (v) => (w) { w = Neg(v) }""")
    assert_array_equal(list(om2.load(build(file, [])).run({"x": X}).values()), [-X, X])
    libraries = [fill(), fill("relu.c", DOMAIN='"ai.onnx"', TYPE='"Relu"', VALUE=8)]
    outputs = om2.load(build(file, libraries)).run({"x": X})
    assert (outputs["y"] == 7).all() and (outputs["z"] == 8).all()
