// Operators that cut tensors apart and put them together.
#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

/// Exporters write a number at least this large for "to the end".
constexpr int64_t kFar = 1'000'000'000;
/// Further than any axis is long, yet safe to add to.
constexpr int64_t kEndless = INT64_MAX / 4;

/// A start or end of Slice as a position from `low` to `high`.
Dim slice_bound(Builder& b, const Dim& bound, const Dim& extent, const Dim& low, const Dim& high) {
  if (bound.is_constant()) {
    const int64_t value = bound.constant();
    if (value >= kEndless || (value >= kFar && b.assume(less_equal(extent, bound)))) return high;
    if (value <= -kEndless || (value <= -kFar && b.assume(less(extent, -bound)))) {
      return min(low, high);
    }
  }
  const auto at_most_high = [&](const Dim& position) {
    return assume_if_usual(b, less_equal(position, high)) ? position : min(position, high);
  };
  if (assume_if_usual(b, less_equal(0, bound))) return at_most_high(bound);
  if (assume_if_usual(b, less(bound, 0))) {
    const Dim position = bound + extent;
    if (assume_if_usual(b, less_equal(low, position))) return position;
  }
  return min(max(select(less(bound, 0), bound + extent, bound), low), high);
}

Value* slice_axis(Builder& b, Value* x, size_t axis, const Dim& start, const Dim& end, Dim step) {
  const Dim& extent = x->shape[axis];
  b.require(negate(equal(step, 0)), message("a step is 0"), "use a positive or negative step");
  const Dim forward = less(0, step);
  if (step.bounds().min < -kFar || step.bounds().max > kFar) {
    step = min(max(step, -extent - 1), extent + 1);  // Takes the same elements, without overflow.
  }
  const Dim high = extent + forward - 1;
  const Dim first = slice_bound(b, start, extent, 0, high);
  // Some exporters write the largest integer for "to the end" whichever way the slice runs.
  const bool to_the_front = forward == 0 && (end == INT64_MAX || end == INT32_MAX);
  const Dim stop = to_the_front ? -1 : slice_bound(b, end, extent, forward - 1, high);
  Dim span = select(forward, stop - first, first - stop);
  if (sample(span) <= 0 || !assume_if_usual(b, less_equal(0, span))) span = max(span, 0);
  return slice(b, x, axis, first, ceil_div(span, max(select(forward, step, -step), 1)), step);
}

void lower_slice(OpContext& op) {
  Value* x = op.input(0);
  const std::vector<Dim> starts = attribute_or_dims(op, "starts", 1);
  const std::vector<Dim> ends = attribute_or_dims(op, "ends", 2);
  std::vector<size_t> axes = op.axes(attribute_or_integers(op, "axes", 3), x->rank());
  if (axes.empty() && starts.size() <= x->rank()) axes = first_axes(starts.size());
  const std::vector<Dim> steps = op.has_input(4) ? op.dims(4) : std::vector<Dim>(axes.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    op.invalid("starts, ends, axes and steps differ in length");
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    x = slice_axis(op.builder(), x, axes[i], starts[i], ends[i], steps[i]);
  }
  op.set_output(x);
}

/// The last part may be shorter only where `num_outputs` says how many there are.
std::vector<Dim> equal_parts(const OpContext& op, const Dim& extent) {
  const auto count = static_cast<int64_t>(op.output_count());
  if (op.integer("num_outputs", count) != count) {
    op.invalid("attribute 'num_outputs' is not the number of its outputs");
  }
  std::vector<Dim> sizes(op.output_count(), ceil_div(extent, count));
  if (op.has("num_outputs")) sizes.back() = extent - sizes.front() * (count - 1);
  return sizes;
}

void lower_split(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  const size_t axis = op.axis(op.integer("axis", 0), x->rank());
  std::vector<Dim> sizes;
  if (op.has_input(1)) {
    sizes = b.dims_of(cast(b, op.input(1), ElementType::kI64));  // Floats in opset 1.
  } else {
    sizes = to_shape(op.integers("split", {}));
  }
  if (sizes.empty()) sizes = equal_parts(op, x->shape[axis]);
  if (sizes.size() != op.output_count()) op.invalid("there is not one size for each output");

  const Message cause = message("cannot split ", x->shape[axis], " elements into ", sizes);
  const std::string remedy = "check the shapes of the inputs";
  sizes = as_extents(b, sizes);
  Dim total;
  for (const Dim& size : sizes) {
    b.require(less_equal(size, x->shape[axis]), cause, remedy);  // So that the sum cannot wrap.
    total = total + size;
  }
  b.require(equal(total, x->shape[axis]), cause, remedy);
  Dim start;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (op.wants_output(i)) op.set_output(i, slice(b, x, axis, start, sizes[i]));
    start = start + sizes[i];
  }
}

void lower_concat(OpContext& op) {
  const int64_t axis = op.opset() < 4 ? op.integer("axis", 1) : op.required<int64_t>("axis");
  op.set_output(op.builder().concat(op.inputs(), op.axis(axis, op.input(0)->rank())));
}

void lower_expand(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  op.set_output(broadcast_to(b, x, broadcast_shapes(b, x->shape, as_extents(b, op.dims(1)))));
}

/// Opset 1 repeats along one axis, and gives the count and the axis in the type of the data.
std::vector<Dim> repeats_along_one_axis(const OpContext& op) {
  const auto whole_number = [&](size_t input) {
    const std::vector<double> numbers = op.numbers(input);
    if (numbers.size() != 1 || !(-kFar < numbers[0] && numbers[0] < kFar)) {
      op.invalid("its count and its axis must be one integer each");
    }
    return static_cast<int64_t>(numbers[0]);
  };
  const size_t rank = op.input(0)->rank();
  return with(Shape(rank, 1), op.axis(whole_number(2), rank), whole_number(1));
}

void lower_tile(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  Shape shape = as_extents(b, op.opset() < 6 ? repeats_along_one_axis(op) : op.dims(1));
  if (shape.size() != x->rank()) op.invalid("there is not one repeat count for each axis");
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] * x->shape[axis];
  op.set_output(b.map(shape, [&](Index at) {
    for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = floor_mod(at[axis], x->shape[axis]);
    return load(x, at);
  }));
}

constexpr OpDef kOperators[] = {
    {"Concat", lower_concat, kAnyNumber, "axis"},
    {"Expand", lower_expand, 2},
    {"Slice", lower_slice, 5, "axes ends starts"},
    {"Split", lower_split, 2, "axis num_outputs split"},
    {"Tile", lower_tile, 3},
};

}  // namespace

std::span<const OpDef> slices_operators() { return kOperators; }

}  // namespace om2
