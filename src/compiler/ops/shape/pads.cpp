// Operators that add to the edges of a tensor, or take from them.
#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

constexpr const char* kCheckPads = "check the pads and the shapes of the inputs";

/// For each axis, the elements to add at either end; a negative number takes some away.
struct Pads {
  Shape before;
  Shape after;

  explicit Pads(size_t rank) : before(rank), after(rank) {}
};

Shape padded_shape(Builder& b, const Shape& shape, const Pads& pads) {
  Shape padded;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    padded.push_back(b.extent(shape[axis] + pads.before[axis] + pads.after[axis],
                              message("the pads take more than there is from ", shape),
                              kCheckPads));
  }
  return padded;
}

Value* pad_with(Builder& b, Value* x, const Pads& pads, const Expr& fill) {
  return b.map(padded_shape(b, x->shape, pads), [&](Index at) {
    Dim inside = 1;
    for (size_t axis = 0; axis < at.size(); ++axis) {
      at[axis] = at[axis] - pads.before[axis];
      if (pads.before[axis].bounds().max > 0) inside = both(inside, less_equal(0, at[axis]));
      if (pads.after[axis].bounds().max > 0) inside = both(inside, less(at[axis], x->shape[axis]));
    }
    return inside == 0 ? fill : branch(truth(inside), load(x, at), fill);
  });
}

/// Where on an axis an element comes from, for a position up to `reach` outside it.
using Source = Dim (*)(Builder& b, const Dim& position, const Dim& extent, const Dim& reach);

Dim nearest_edge(Builder& /*b*/, const Dim& position, const Dim& extent, const Dim& /*reach*/) {
  return min(max(position, 0), extent - 1);
}

Dim wrapped(Builder& /*b*/, const Dim& position, const Dim& extent, const Dim& /*reach*/) {
  return floor_mod(position, extent);
}

Dim reflected(Builder& b, const Dim& position, const Dim& extent, const Dim& reach) {
  const Dim period = 2 * (extent - 1);
  const Dim phase = b.assume(less(reach, extent)) ? max(position, -position)
                                                  : floor_mod(position, max(period, 1));
  return min(phase, period - phase);
}

/// Repeats what is left once the negative pads have been taken away.
Value* pad_from(Builder& b, Value* x, const Pads& pads, Source source) {
  Pads cuts(x->rank());
  Shape reach;
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    cuts.before[axis] = min(pads.before[axis], 0);
    cuts.after[axis] = min(pads.after[axis], 0);
    reach.push_back(max(max(pads.before[axis], pads.after[axis]), 0));
  }
  const Shape kept = padded_shape(b, x->shape, cuts);
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    b.require(either(less(0, kept[axis]), equal(reach[axis], 0)),
              message("an empty axis of ", kept, " can be padded only with a constant"),
              kCheckPads);
  }
  return b.map(padded_shape(b, x->shape, pads), [&](Index at) {
    for (size_t axis = 0; axis < at.size(); ++axis) {
      const Dim position = at[axis] - max(pads.before[axis], 0);
      at[axis] = reach[axis] == 0 ? position : source(b, position, kept[axis], reach[axis]);
      at[axis] = at[axis] - cuts.before[axis];
    }
    return load(x, at);
  });
}

Pads read_pads(const OpContext& op) {
  const size_t rank = op.input(0)->rank();
  const std::vector<Dim> amounts = attribute_or_dims(op, op.opset() < 2 ? "paddings" : "pads", 1);
  const std::vector<size_t> axes =
      op.has_input(3) ? op.axes(op.integers(3), rank) : first_axes(rank);
  if (amounts.size() != 2 * axes.size()) op.invalid("there are not two pads for each axis");
  constexpr int64_t kLargest = INT64_MAX / 8;  // Sums of these cannot wrap.
  for (const Dim& amount : amounts) {
    op.builder().require(both(less(-kLargest, amount), less(amount, kLargest)),
                         message("a pad of ", amount, " is too large"), kCheckPads);
  }
  Pads pads(rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    pads.before[axes[i]] = amounts[i];
    pads.after[axes[i]] = amounts[axes.size() + i];
  }
  return pads;
}

void lower_pad(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  const Pads pads = read_pads(op);
  const std::string mode = choice(op, "mode", "constant", {"constant", "edge", "reflect", "wrap"});
  if (mode != "constant") {
    const Source source = mode == "edge" ? nearest_edge : mode == "wrap" ? wrapped : reflected;
    op.set_output(pad_from(b, x, pads, source));
  } else if (op.has_input(2) && product(op.input(2)->shape) != 0) {
    require_same_type(x, op.input(2));
    op.set_output(pad_with(b, x, pads, only_element(b, op.input(2))));
  } else {
    op.set_output(pad_with(b, x, pads, literal(x->type, op.number("value", 0))));
  }
}

void lower_center_crop_pad(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  const Shape sizes = as_extents(b, op.dims(1));
  const std::vector<size_t> axes =
      op.has("axes") ? op.axes(op.integers("axes", {}), x->rank()) : first_axes(x->rank());
  if (sizes.size() != axes.size()) op.invalid("there is not one size for each axis");
  Pads pads(x->rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - x->shape[axes[i]];
    pads.before[axes[i]] = floor_div(growth + less(growth, 0), 2);  // Rounds towards zero.
    pads.after[axes[i]] = growth - pads.before[axes[i]];
  }
  op.set_output(pad_with(b, x, pads, literal(x->type, 0)));
}

constexpr OpDef kOperators[] = {
    {"CenterCropPad", lower_center_crop_pad, 2, "axes"},
    {"Pad", lower_pad, 4, "mode paddings pads value"},
};

}  // namespace

std::span<const OpDef> pads_operators() { return kOperators; }

}  // namespace om2
