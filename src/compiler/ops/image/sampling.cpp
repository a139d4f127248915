#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/layers.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

Shape taps_of(const std::vector<Samples>& axes) {
  Shape taps;
  for (const Samples& samples : axes) taps.push_back(samples.taps());
  return taps;
}

Filter grid_filter(const OpContext& op) {
  const std::string mode =
      choice(op, "mode", "linear", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const Filter::Kind kind = mode == "nearest"         ? Filter::Kind::kNearest
                            : mode.ends_with("cubic") ? Filter::Kind::kCubic
                                                      : Filter::Kind::kLinear;
  const std::string padding =
      choice(op, "padding_mode", "zeros", {"zeros", "border", "reflection"});
  if (padding == "zeros") return {kind, Filter::Border::kZero};
  if (padding == "border") return {kind, Filter::Border::kClamp};
  return {kind, op.flag("align_corners") ? Filter::Border::kReflect : Filter::Border::kMirror};
}

void lower_grid_sample(OpContext& op) {
  Builder& b = op.builder();
  Value* input = op.input(0);
  op.require_rank(input, 3, kMaxRank);
  op.require_rank(op.input(1), input->rank(), input->rank());
  op.require_float(op.input(1));
  const auto rank = static_cast<int64_t>(input->rank() - 2);
  const Shape points = join({input->shape[0]}, part(op.input(1)->shape, 1, input->rank() - 1));
  Value* grid = widen(b, with_shape(b, op.input(1), join(points, {rank}), "the grid"));
  const Shape shape = join(part(input->shape, 0, 2), part(points, 1));
  require_samples(b, input, 2, shape);

  const Filter filter = grid_filter(op);
  std::vector<Samples> axes;
  for (const Dim& extent : part(input->shape, 2)) {
    const Dim component = rank - 1 - static_cast<int64_t>(axes.size());
    axes.push_back(sample_axis(b, points, extent, filter, [&](const Index& point) {
      const Expr from_edge = load(grid, join(point, {component})) + 1;
      if (op.flag("align_corners")) return from_edge / 2 * as_type(extent - 1, grid->type);
      return (from_edge * as_type(extent, grid->type) - 1) / 2;
    }));
  }
  const bool copies = filter.kind == Filter::Kind::kNearest;
  Value* x = is_float(input->type) || copies ? widen(b, input) : cast(b, input, ElementType::kF64);
  Value* y = b.reduce(Op::kAdd, shape, taps_of(axes), [&](const Index& at, const Index& taps) {
    return weighted_element(x, at, 2, axes, join({at[0]}, part(at, 2)), taps);
  });
  op.set_output(cast(b, y, input->type));
}

void lower_affine_grid(OpContext& op) {
  Builder& b = op.builder();
  const Shape size = extents_input(op, 1);
  if (size.size() != 4 && size.size() != 5) OpContext::invalid("size must have 4 or 5 values");
  const Shape spatial = part(size, 2);
  const auto rank = static_cast<int64_t>(spatial.size());
  op.require_float(op.input(0));
  Value* theta = widen(b, with_shape(b, op.input(0), {size[0], rank, rank + 1}, "theta"));
  const bool corners = op.flag("align_corners");
  op.set_output(b.map(join(join({size[0]}, spatial), {rank}), [&](const Index& at) {
    Expr sum = load(theta, {at[0], at.back(), rank});
    for (size_t axis = 0; axis < spatial.size(); ++axis) {
      const Dim steps = corners ? max(spatial[axis] - 1, 1) : spatial[axis];
      const Dim from_centre = 2 * at[1 + axis] + (corners ? 0 : 1) - steps;
      const Expr place = as_type(from_centre, theta->type) / as_type(steps, theta->type);
      sum = sum + load(theta, {at[0], at.back(), rank - 1 - static_cast<int64_t>(axis)}) * place;
    }
    return cast(sum, op.input(0)->type);
  }));
}

/// What each tap of a DeformConv reads: [batch, channel, tap, output position...].
Value* deformed_columns(const OpContext& op, Value* x, const Window& window) {
  Builder& b = op.builder();
  const int64_t groups = count_attribute(op, "offset_group", 1);
  const Dim width = divide_evenly(b, x->shape[1], groups, "channels");
  const Shape kernel = extents_of(window, &Slide::taps);
  const Shape outputs = extents_of(window, &Slide::output);
  const Dim taps = product(kernel);
  const auto rank = static_cast<int64_t>(window.size());
  const Shape offsets_shape = join({x->shape[0], groups * taps * rank}, outputs);
  Value* offsets = cast(b, with_shape(b, op.input(2), offsets_shape, "offset"), x->type);

  const Shape points = join({x->shape[0], groups, taps}, outputs);
  std::vector<Samples> axes;
  for (const Slide& slide : window) {
    const size_t axis = axes.size();
    const Filter filter{Filter::Kind::kLinear, Filter::Border::kZero};
    axes.push_back(sample_axis(b, points, slide.input, filter, [&](const Index& at) {
      const Dim channel = (at[1] * taps + at[2]) * rank + static_cast<int64_t>(axis);
      const Dim regular = slide.source(at[3 + axis], unflatten(at[2], kernel)[axis]);
      return as_type(regular, x->type) + load(offsets, join({at[0], channel}, part(at, 3)));
    }));
  }
  const Shape shape = join({x->shape[0], x->shape[1], taps}, outputs);
  require_samples(b, x, 2, shape);
  const auto group_of = [&](const Index& at) { return floor_div(at[1], width); };
  Value* columns =
      b.reduce(Op::kAdd, shape, taps_of(axes), [&](const Index& at, const Index& over) {
        const Index point = join({at[0], group_of(at)}, part(at, 2));
        return weighted_element(x, part(at, 0, x->rank()), 2, axes, point, over);
      });
  if (!op.has_input(4)) return columns;
  Value* mask = with_shape(b, op.input(4), join({shape[0], groups * taps}, outputs), "the mask");
  return b.map(shape, [&](const Index& at) {
    const Index source = join({at[0], group_of(at) * taps + at[2]}, part(at, 3));
    return load(columns, at) * cast(load(mask, source), x->type);
  });
}

void lower_deform_conv(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  Value* weights = op.input(1);
  op.require_float(x);
  op.require_rank(x, 3, kMaxRank);
  const Window window = sliding_window(op, part(x->shape, 2), kernel_extents(op, weights));
  Value* columns = deformed_columns(op, widen(b, x), window);

  const Shape outputs = extents_of(window, &Slide::output);
  Window pointwise;
  for (const Dim& extent : outputs)
    pointwise.push_back({.input = extent, .taps = 1, .output = extent});
  columns = reshape(b, columns, join({x->shape[0], x->shape[1] * columns->shape[2]}, outputs));
  const Shape matrix{weights->shape[0], product(part(weights->shape, 1))};
  weights = reshape(b, widen(b, weights), join(matrix, Shape(outputs.size(), 1)));
  Value* y = convolve(b, columns, weights, count_attribute(op, "group", 1), pointwise);
  op.set_output(cast(b, add_channel_bias(b, y, op.optional_input(3)), x->type));
}

void lower_col2im(OpContext& op) {
  Builder& b = op.builder();
  Value* input = op.input(0);
  op.require_rank(input, 3, 3);
  const Shape image = extents_input(op, 1);
  const Shape block = extents_input(op, 2);
  const Window window = sliding_window(op, image, block);
  const Shape blocks = extents_of(window, &Slide::output);
  const Dim channels = floor_div(input->shape[1], product(block));
  const Shape expected{input->shape[0], channels * product(block), product(blocks)};
  Value* x = widen(b, with_shape(b, input, expected, "the input"));
  const Shape shape = join({x->shape[0], channels}, image);
  Value* y = b.reduce(Op::kAdd, shape, block, [&](const Index& at, const Index& tap) {
    Index source;
    Dim covered = 1;
    for (size_t axis = 0; axis < window.size(); ++axis) {
      const Slide& slide = window[axis];
      const Dim start = at[2 + axis] - slide.source(0, tap[axis]);
      source.push_back(floor_div(start, slide.stride));
      covered = both(covered, equal(floor_mod(start, slide.stride), 0));
      covered = both(covered, both(less_equal(0, start), less(source.back(), slide.output)));
    }
    const Dim row = at[1] * product(block) + dot(tap, dense_strides(block));
    return branch(truth(covered), load(x, {at[0], row, dot(source, dense_strides(blocks))}),
                  literal(x->type, 0));
  });
  op.set_output(cast(b, y, input->type));
}

constexpr OpDef kOperators[] = {
    {"AffineGrid", lower_affine_grid, 2, "align_corners"},
    {"Col2Im", lower_col2im, 3, "dilations pads strides"},
    {"DeformConv", lower_deform_conv, 5, "dilations group kernel_shape offset_group pads strides"},
    {"GridSample", lower_grid_sample, 2, "align_corners mode padding_mode"},
};

}  // namespace

std::span<const OpDef> sampling_operators() { return kOperators; }

}  // namespace om2
