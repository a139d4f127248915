#include "compiler/passes/gpu/library_convolution.h"

#include "compiler/graph/expr_walk.h"
#include "compiler/passes/fusion.h"

namespace om2 {
namespace {

constexpr int64_t kChannelMultiple = 8;

/// The input elements that one output's taps span, along a spatial axis.
Dim span_of(const Node& node, size_t axis) {
  return (node.inputs[1]->shape[axis + 2] - 1) * node.as<Conv>()->dilations[axis] + 1;
}

bool pads_evenly(const Node& node) {
  const Conv& conv = *node.as<Conv>();
  for (size_t axis = 0; axis < conv.strides.size(); ++axis) {
    const Dim& pad = conv.leading_pads[axis];
    const Dim room = node.inputs[0]->shape[axis + 2] + 2 * pad - span_of(node, axis);
    const Dim even = floor_div(room, conv.strides[axis]) + 1;
    const Dim& output = node.output()->shape[axis + 2];
    if (pad.bounds().min < 0 || (output != even && output != max(even, 0))) return false;
  }
  return true;
}

/// The element of `value` at `index`, or zero outside it. A mere cast before it is absorbed.
Expr element_or_zero(Value* value, const Index& index) {
  Dim inside = 1;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    inside = both(inside, both(less_equal(0, index[axis]), less(index[axis], value->shape[axis])));
  }
  const Expr element = load(value, index);
  const Expr source = look_through(element);
  const bool is_cast = source.op() == Op::kCast && source.arg(0).op() == Op::kLoad;
  return branch(truth(inside), is_cast ? source : element, literal(value->type, 0));
}

void pad_input(Node& node, const Dim& channels, Insertions& insertions) {
  Conv& conv = std::get<Conv>(node.primitive);
  Shape shape = node.inputs[0]->shape;
  shape[1] = channels * conv.groups;
  Shape shifts(conv.strides.size());
  if (!pads_evenly(node)) {
    for (size_t axis = 0; axis < shifts.size(); ++axis) {
      const Dim last = node.output()->shape[axis + 2] - 1;
      shape[axis + 2] = max(last * conv.strides[axis] + span_of(node, axis), 0);
    }
    std::swap(shifts, conv.leading_pads);
  } else if (shape == node.inputs[0]->shape) {
    return;
  }
  Index index = loop_index(shape);
  for (size_t axis = 0; axis < shifts.size(); ++axis) {
    index[axis + 2] = index[axis + 2] - shifts[axis];
  }
  node.inputs[0] = insertions.map_before(node, shape, element_or_zero(node.inputs[0], index));
}

/// [m, taps..., channels] of [m, channels, taps...].
std::vector<Dim> channels_last(const std::vector<Dim>& dims) {
  return join(join({dims[0]}, part(dims, 2)), {dims[1]});
}

}  // namespace

const Value* fit_convolution(Node& node, bool on_tensor_cores, Insertions& insertions) {
  Shape shape = node.inputs[1]->shape;
  if (on_tensor_cores && node.as<Conv>()->groups == 1) {
    shape[1] = ceil_div(shape[1], kChannelMultiple) * kChannelMultiple;
  }
  pad_input(node, shape[1], insertions);
  const Index at = loop_index(channels_last(shape));
  const Index source = join({at[0], at.back()}, part(at, 1, at.size() - 1));
  Value* stored =
      insertions.map_before(node, channels_last(shape), element_or_zero(node.inputs[1], source));
  node.inputs[1] =
      insertions.map_before(node, shape, load(stored, channels_last(loop_index(shape))));
  return stored;
}

}  // namespace om2
