"""One archive against ONNX Runtime over many shapes, on both sides of what the compiler assumes."""

import itertools

import numpy as np
import onnx.parser
import onnxruntime
import pytest

import om2

MOST, LEAST = 2**63 - 1, -(2**63)
BOUNDS = [LEAST, -(2**31), -100, -3, -1, 0, 2, 100, 2**31 - 1, MOST]


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')


def assert_agrees(model, all_feeds, folder):
    om2.compile(model.SerializeToString(), folder / "model.om2", targets="native")
    ours = om2.load(folder / "model.om2")
    theirs = onnxruntime.InferenceSession(model.SerializeToString())
    for feeds in all_feeds:
        for got, expected in zip(ours.run(feeds).values(), theirs.run(None, feeds), strict=True):
            np.testing.assert_array_equal(got, expected, str(feeds), strict=True)


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def sliced(x, start, end, step):
    """As NumPy, but ONNX moves a backward start that is before the first element onto it."""
    return x[max(start, -len(x)) if step < 0 else start : end : step]


def test_slice_with_bounds_given_at_run_time(tmp_path):
    model = parse("""g (float[n] x, int64[1] start, int64[1] end, int64[1] step) => (float[m] y) {
        y = Slice(x, start, end, "", step)
    }""")
    om2.compile(model.SerializeToString(), tmp_path / "model.om2", targets="native")
    loaded = om2.load(tmp_path / "model.om2")
    steps = [LEAST, -2, -1, 1, 3, MOST]
    for length, *bounds in itertools.product([0, 1, 7], BOUNDS, BOUNDS, steps):
        x = counting(length)
        feeds = dict(zip(["start", "end", "step"], np.array(bounds)[:, None], strict=True))
        np.testing.assert_array_equal(loaded.run(feeds | {"x": x})["y"], sliced(x, *bounds))


def test_slice_with_constant_bounds_on_an_open_axis(tmp_path):
    slices = [(1, MOST, 1), (0, -1, 2), (-3, 2**31 - 1, 1), (2, 100, 3), (-100, 5, 1)]
    slices += [(-1, LEAST, -1), (MOST, 1, -2), (LEAST, LEAST, -1), (4, -100, -1)]
    nodes = "".join(
        f"""start{i} = Constant<value_ints = [{start}]>()
            end{i} = Constant<value_ints = [{end}]>()
            step{i} = Constant<value_ints = [{step}]>()
            y{i} = Slice(x, start{i}, end{i}, "", step{i})
        """
        for i, (start, end, step) in enumerate(slices)
    )
    outputs = ", ".join(f"float[?] y{i}" for i in range(len(slices)))
    model = parse(f"g (float[n] x) => ({outputs}) {{ {nodes} }}")
    om2.compile(model.SerializeToString(), tmp_path / "model.om2", targets="native")
    loaded = om2.load(tmp_path / "model.om2")
    for x in map(counting, [0, 1, 2, 3, 4, 5, 6, 64, 99, 100, 101, 130]):
        for got, bounds in zip(loaded.run({"x": x}).values(), slices, strict=True):
            np.testing.assert_array_equal(got, sliced(x, *bounds), str((len(x), bounds)))


EXPORTED = """g (float[batch, length, 6] x) => (float[?, ?, ?, ?] heads, float[?, ?] positions,
                                              float[?, ?, ?] tail)
<int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[2] split = {-1, 2},
 int64 second = {1}, float origin = {0}, float step = {1}> {
    shape = Shape(x)
    leading = Slice(shape, zero, two)
    target = Concat<axis = 0>(leading, split)
    heads = Reshape(x, target)

    length = Gather(shape, second)
    limit = Cast<to = 1>(length)
    steps = Range(origin, limit, step)
    positions = Expand(steps, leading)

    end = Unsqueeze(length, zero)
    half = Div(end, two)
    odd = Mod(end, two)
    start = Add(half, odd)
    tail = Slice(x, start, end, one)
}"""


def test_an_exporters_shape_arithmetic(tmp_path):
    shapes = itertools.product([1, 3], [1, 2, 7], [6])
    assert_agrees(parse(EXPORTED), [{"x": counting(*shape)} for shape in shapes], tmp_path)


def test_an_exporters_shape_arithmetic_is_not_read_at_run_time(tmp_path, capsys):
    model = parse(EXPORTED).SerializeToString()
    dims = {"batch": (1, 8), "length": (1, 512)}
    om2.compile(model, tmp_path / "model.om2", dims=dims, targets="native", print_after="lower")
    printed = capsys.readouterr().out
    assert "map" in printed
    assert "read" not in printed


@pytest.mark.parametrize("entry", ["Sub(n, one)", "Sub(one, n)"])
def test_a_computed_reshape_entry_may_turn_out_to_be_0_or_minus_1(entry, tmp_path):
    model = parse(f"""g (float[2, 3] x, float[n] like) => (float[?, ?] y)
    <int64[1] one = {{1}}, int64[1] three = {{3}}> {{
        n = Shape(like)
        rows = {entry}
        target = Concat<axis = 0>(rows, three)
        y = Reshape(x, target)
    }}""")
    lengths = [0, 1, 3] if entry == "Sub(n, one)" else [1, 2]
    assert_agrees(model, [{"x": counting(2, 3), "like": counting(n)} for n in lengths], tmp_path)
