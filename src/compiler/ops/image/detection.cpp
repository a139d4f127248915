#include <fmt/core.h>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/layers.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

constexpr ElementType kF32 = ElementType::kF32;

/// Each box as its two lower bounds, then its two upper bounds.
Value* box_bounds(const OpContext& op, Value* boxes) {
  return op.builder().map(boxes->shape, [&](const Index& at) {
    const Dim axis = floor_mod(at[2], 2);
    const Expr first = cast(load(boxes, {at[0], at[1], axis}), kF32);
    const Expr second = cast(load(boxes, {at[0], at[1], axis + 2}), kF32);
    const Expr is_lower = truth(less(at[2], 2));
    if (op.flag("center_point_box"))
      return select(is_lower, first - second / 2, first + second / 2);
    return select(is_lower, min(first, second), max(first, second));
  });
}

void lower_non_max_suppression(OpContext& op) {
  Builder& b = op.builder();
  op.require_rank(op.input(1), 3, 3);
  Value* scores = cast(b, op.input(1), kF32);
  const Dim batches = scores->shape[0];
  const Dim classes = scores->shape[1];
  const Dim count = scores->shape[2];
  Value* boxes =
      box_bounds(op, with_shape(b, op.input(0), {batches, count, 4}, "the tensor of boxes"));
  const Dim limit = is_given(op, 2) ? max(min(only_dim(op, 2), count), 0) : 0;
  const auto threshold = [&](size_t position) {
    return cast(only_element(b, op.input(position)), kF32);
  };
  Value* overlap = scalar(b, is_given(op, 3) ? threshold(3) : literal(kF32, 0));
  const Expr least = is_given(op, 4) ? threshold(4) : Expr();
  Value* eligible = unary(b, scores, [&](const Expr& score) {
    return least.exists() ? greater(score, least) : truth(1);
  });

  const Dim most = batches * classes * limit;
  Value* chosen = b.graph().new_value(ElementType::kI64, {most, 3});
  Value* total = b.graph().new_value(ElementType::kI64, {});
  b.call({"library/suppression.h", "suppress_boxes", {kF32}, {batches, classes, count, limit}},
         {boxes, scores, eligible, overlap}, {chosen, total});
  op.set_output(slice(b, chosen, 0, 0, b.dims_of(total, {0, most.bounds().max}).front()));
}

Value* images_of(const OpContext& op) {
  op.require_rank(op.input(0), 4, 4);
  op.require_float(op.input(0));
  op.require_rank(op.input(1), 2, 2);
  return widen(op.builder(), op.input(0));
}

/// Calls a function of library/regions.h.
void pool_regions(const OpContext& op, const std::string& function, Value* x, Value* boxes,
                  Value* sources, const Shape& bins, const std::vector<Dim>& options) {
  Builder& b = op.builder();
  const Dim regions = boxes->shape[0];
  require_samples(b, x, 0, {regions, x->shape[1]});
  sources = unary(b, sources, [&](const Expr& image) { return checked_index(image, x->shape[0]); });
  x = move_axis(b, x, 1, 3);
  Value* y = b.graph().new_value(x->type, {regions, bins[0], bins[1], x->shape[3]});
  const std::vector<Dim> scalars = join(join(part(y->shape, 0, 3), part(x->shape, 1)), options);
  b.call({"library/regions.h", function, {x->type}, scalars}, {x, boxes, sources}, {y});
  op.set_output(cast(b, move_axis(b, y, 3, 1), op.input(0)->type));
}

void lower_roi_align(OpContext& op) {
  constexpr int64_t kLargestRatio = 1024;
  Builder& b = op.builder();
  Value* x = images_of(op);
  const Dim regions = op.input(1)->shape[0];
  Value* given = cast(b, with_shape(b, op.input(1), {regions, 4}, "rois"), x->type);
  const bool centred = choice(op, "coordinate_transformation_mode",
                              op.opset() < 16 ? "output_half_pixel" : "half_pixel",
                              {"half_pixel", "output_half_pixel"}) == "half_pixel";
  Value* boxes = b.map(given->shape, [&](const Index& at) {
    const auto edge = [&](const Dim& which) {
      return load(given, {at[0], which}) * op.number("spatial_scale", 1);
    };
    if (centred) return edge(at[1]) - 0.5;
    return select(truth(less(at[1], 2)), edge(at[1]),
                  max(edge(at[1]), edge(floor_mod(at[1], 2)) + 1));
  });
  const int64_t ratio = op.integer("sampling_ratio", 0);
  if (ratio > kLargestRatio) {
    OpContext::unsupported(fmt::format("sampling_ratio is {}", ratio),
                           fmt::format("use at most {}", kLargestRatio));
  }
  const bool takes_largest = choice(op, "mode", "avg", {"avg", "max"}) == "max";
  const Shape bins{count_attribute(op, "output_height", 1), count_attribute(op, "output_width", 1)};
  pool_regions(op, "align_regions", x, boxes,
               with_shape(b, op.input(2), {regions}, "batch_indices"), bins,
               {ratio, takes_largest ? 1 : 0});
}

void lower_max_roi_pool(OpContext& op) {
  Builder& b = op.builder();
  Value* x = images_of(op);
  const Dim regions = op.input(1)->shape[0];
  Value* given = cast(b, with_shape(b, op.input(1), {regions, 5}, "rois"), x->type);
  Value* boxes = unary(b, slice(b, given, 1, 1, 4), [&](const Expr& edge) {
    const Expr scaled = edge * op.number("spatial_scale", 1);
    return apply(Op::kTrunc, {scaled + apply(Op::kSign, {scaled}) / 2});  // Halves away from zero.
  });
  Value* sources = cast(b, reshape(b, slice(b, given, 1, 0, 1), {regions}), ElementType::kI64);
  op.required<std::vector<int64_t>>("pooled_shape");
  pool_regions(op, "max_pool_regions", x, boxes, sources,
               to_shape(per_axis(op, "pooled_shape", 2, 1)), {});
}

constexpr OpDef kOperators[] = {
    {"MaxRoiPool", lower_max_roi_pool, 2, "pooled_shape spatial_scale"},
    {"NonMaxSuppression", lower_non_max_suppression, 5, "center_point_box"},
    {"RoiAlign", lower_roi_align, 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
};

}  // namespace

std::span<const OpDef> detection_operators() { return kOperators; }

}  // namespace om2
