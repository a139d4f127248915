"""Corners in which exported files count on what ONNX Runtime does."""

import numpy as np
import pytest

import om2
from small_models import parse


def load(model, tmp_path):
    om2.compile(model.SerializeToString(), tmp_path / "model.om2", targets="native")
    return om2.load(tmp_path / "model.om2")


@pytest.mark.parametrize(("scale", "step"), [(0.2, 5), (1 / 3, 3)])
def test_nearest_resize_by_a_scale_that_float32_rounds_up(scale, step, tmp_path):
    model = parse(
        """g (float[n] x) => (float[?] y) {
            y = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(
                x, , scales) }""",
        scales=np.float32([scale]),
    )
    x = np.arange(30, dtype=np.float32)
    np.testing.assert_array_equal(load(model, tmp_path).run({"x": x})["y"], x[::step])


def test_backward_slice_that_ends_at_the_largest_integer(tmp_path):
    model = parse(
        "g (float[n] x) => (float[?] y) { y = Slice(x, back, end, zero, back) }",
        back=np.int64([-1]),
        end=np.int64([2**63 - 1]),
        zero=np.int64([0]),
    )
    x = np.arange(5, dtype=np.float32)
    np.testing.assert_array_equal(load(model, tmp_path).run({"x": x})["y"], x[::-1])


def test_squeeze_of_a_length_that_depends_on_data(tmp_path):
    model = parse("g (float[4] x) => (int64[?] y) { found = NonZero(x) y = Squeeze(found) }")
    loaded = load(model, tmp_path)
    np.testing.assert_array_equal(loaded.run({"x": np.float32([0, 2, 0, 3])})["y"], [1, 3])
    with pytest.raises(om2.Error, match=r"\(Squeeze\).*lose a further axis"):
        loaded.run({"x": np.float32([0, 2, 0, 0])})
