#include <fmt/core.h>

#include <numeric>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/layers.h"

namespace om2 {
namespace {

constexpr float kEpsilon = 1e-5F;

Expr root(const Expr& x) { return apply(Op::kSqrt, {x}); }

std::vector<size_t> axes_from(size_t first, const Value* x) {
  std::vector<size_t> axes(x->rank() - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Value* mean_square(Builder& b, Value* x, const std::vector<size_t>& axes) {
  return mean(b, elementwise(b, Op::kMul, x, x), axes, true);
}

Value* inverse_root(Builder& b, Value* variance, float epsilon) {
  return unary(b, variance, [&](const Expr& v) { return 1.0 / root(v + epsilon); });
}

/// The reduced axes are kept.
struct Moments {
  Value* mean;
  Value* variance;
};

Moments moments_of(Builder& b, Value* x, const std::vector<size_t>& axes) {
  Value* centre = mean(b, x, axes, true);
  // In one map, which has no other reader and so need never be stored.
  Value* squares = elementwise(
      b, {x, centre}, [](const std::vector<Expr>& e) { return (e[0] - e[1]) * (e[0] - e[1]); });
  return {centre, mean(b, squares, axes, true)};
}

/// Input 0 in the type that its statistics are computed in.
Value* stashed_input(const OpContext& op) {
  Value* x = op.input(0);
  op.require_float(x);
  const bool in_double = op.element_type("stash_type", ElementType::kF32) == ElementType::kF64;
  return cast(op.builder(), x, in_double ? ElementType::kF64 : arithmetic_type(x->type));
}

/// A parameter with a value for each channel, ready to be broadcast against x.
Value* channel_parameter(const OpContext& op, size_t position, const Value* x) {
  Builder& b = op.builder();
  Value* parameter = op.input(position);
  op.require_float(parameter);
  // With spatial = 0, BatchNormalization has one for each element of a sample instead.
  const Shape shape = part(x->shape, 1, op.flag("spatial", true) ? 2 : x->rank());
  parameter = with_shape(b, parameter, shape, fmt::format("input {}", position));
  return aligned_at(b, cast(b, parameter, x->type), x, 1);
}

bool is_training(const OpContext& op) {
  if (op.opset() >= 14) return op.flag("training_mode");
  if (op.opset() < 7) return !op.flag("is_test");
  return op.wants_output(1) || op.wants_output(2) || op.wants_output(3) || op.wants_output(4);
}

/// Outputs the running statistic that is input `position`, updated, and the batch's own.
void output_statistic(const OpContext& op, size_t position, Value* running, Value* current) {
  Builder& b = op.builder();
  const double momentum = op.number("momentum", 0.9F);
  Value* updated = elementwise(b, {running, current}, [&](const std::vector<Expr>& e) {
    return e[0] * momentum + e[1] * (1 - momentum);
  });
  const Value* like = op.input(position);
  op.set_output(position - 2, cast(b, reshape(b, updated, like->shape), like->type));
  op.set_output(position, cast(b, reshape(b, current, like->shape), like->type));
}

void lower_batch_normalization(OpContext& op) {
  Builder& b = op.builder();
  Value* input = op.input(0);
  op.require_rank(input, 1, kMaxRank);
  Value* x = stashed_input(op);
  if (x->rank() == 1) x = reshape(b, x, {x->shape[0], 1});
  if (op.input(1)->rank() == 1 && op.flag("spatial", true)) {
    x = with_shape(b, x, join({x->shape[0], op.input(1)->shape[0]}, part(x->shape, 2)),
                   "the input");
  }
  Moments moments{channel_parameter(op, 3, x), channel_parameter(op, 4, x)};
  if (is_training(op)) {
    std::vector<size_t> axes = axes_from(op.flag("spatial", true) ? 2 : x->rank(), x);
    axes.insert(axes.begin(), 0);
    const Moments batch = moments_of(b, x, axes);
    output_statistic(op, 3, moments.mean, batch.mean);
    output_statistic(op, 4, moments.variance, batch.variance);
    moments = batch;
  }
  const float epsilon = op.number("epsilon", kEpsilon);
  Value* scale =
      elementwise(b, {channel_parameter(op, 1, x), moments.variance},
                  [&](const std::vector<Expr>& e) { return e[0] / root(e[1] + epsilon); });
  Value* shift = elementwise(b, {channel_parameter(op, 2, x), moments.mean, scale},
                             [](const std::vector<Expr>& e) { return e[0] - e[1] * e[2]; });
  Value* y = cast(b, scale_and_shift(b, x, scale, shift), input->type);
  op.set_output(input->rank() == 1 ? reshape(b, y, input->shape) : y);
}

/// Normalises each run of channels of each sample by itself.
void normalise_groups(const OpContext& op, Value* x, const Dim& groups, const Dim& width,
                      Value* scale, Value* bias) {
  Builder& b = op.builder();
  // Summing each channel first reads whole vectors, whichever axis is innermost.
  const auto group_mean = [&](Value* terms) {
    Value* channels = mean(b, terms, axes_from(2, x), true);
    if (width == 1) return channels;
    Value* means = mean(b, reshape(b, channels, {x->shape[0], groups, width}), {2}, false);
    return b.map(channels->shape, [&](const Index& at) {
      return load(means, {at[0], floor_div(at[1], width)});
    });
  };
  Value* centre = group_mean(x);
  Value* variance = group_mean(elementwise(
      b, {x, centre}, [](const std::vector<Expr>& e) { return (e[0] - e[1]) * (e[0] - e[1]); }));
  Value* gain =
      elementwise(b, Op::kMul, inverse_root(b, variance, op.number("epsilon", kEpsilon)), scale);
  Value* y = scale_and_shift(b, elementwise(b, Op::kSub, x, centre), gain, bias);
  op.set_output(cast(b, y, op.input(0)->type));
}

void lower_instance_normalization(OpContext& op) {
  Value* x = stashed_input(op);
  op.require_rank(x, 2, kMaxRank);
  Value* scale = channel_parameter(op, 1, x);
  normalise_groups(op, x, x->shape[1], 1, scale, channel_parameter(op, 2, x));
}

void lower_group_normalization(OpContext& op) {
  Builder& b = op.builder();
  Value* x = stashed_input(op);
  op.require_rank(x, 2, kMaxRank);
  const int64_t groups = count_attribute(op, "num_groups");
  const Dim channels = x->shape[1];
  const Dim width = divide_evenly(b, channels, groups, "channels");
  const auto parameter = [&](size_t position) {
    if (op.opset() >= 21) return channel_parameter(op, position, x);
    Value* per_group = with_shape(b, op.input(position), {groups}, "a parameter");
    return b.map(join({channels}, Shape(x->rank() - 2, 1)), [&](const Index& at) {
      return cast(load(per_group, {floor_div(at[0], width)}), x->type);
    });
  };
  Value* scale = parameter(1);
  normalise_groups(op, x, groups, width, scale, parameter(2));
}

Normalise trailing_norm(const OpContext& op, Normalise::Kind kind) {
  return {kind, op.axis(op.integer("axis", -1), op.input(0)->rank()),
          op.number("epsilon", kEpsilon)};
}

void lower_layer_normalization(OpContext& op) {
  Builder& b = op.builder();
  Value* x = stashed_input(op);
  const Normalise how = trailing_norm(op, Normalise::Kind::kLayerNorm);
  Value* y = normalise_trailing(b, x, how);
  op.set_output(
      cast(b, scale_and_shift(b, y, op.input(1), op.optional_input(2)), op.input(0)->type));
  if (!op.wants_output(1) && !op.wants_output(2)) return;
  const ElementType stash = op.element_type("stash_type", ElementType::kF32);
  const Moments moments = moments_of(b, x, axes_from(how.axis, x));
  op.set_output(1, cast(b, moments.mean, stash));
  op.set_output(2, cast(b, inverse_root(b, moments.variance, how.epsilon), stash));
}

void lower_rms_normalization(OpContext& op) {
  Builder& b = op.builder();
  Value* x = stashed_input(op);
  Value* scale = op.input(1);
  const Normalise how = trailing_norm(op, Normalise::Kind::kRmsNorm);
  op.set_output(
      cast(b, scale_and_shift(b, normalise_trailing(b, x, how), scale, nullptr), scale->type));
  if (!op.wants_output(1)) return;
  Value* inverse = inverse_root(b, mean_square(b, x, axes_from(how.axis, x)), how.epsilon);
  op.set_output(1, cast(b, inverse, op.element_type("stash_type", ElementType::kF32)));
}

void lower_mean_variance_normalization(OpContext& op) {
  Builder& b = op.builder();
  Value* x = stashed_input(op);
  std::vector<size_t> axes = op.axes(op.integers("axes", {0, 2, 3}), x->rank());
  if (axes.empty()) axes = axes_from(0, x);
  const Moments moments = moments_of(b, x, axes);
  const float epsilon = op.number("epsilon", 1e-9F);
  op.set_output(
      elementwise(b, {x, moments.mean, moments.variance}, [&](const std::vector<Expr>& e) {
        return cast((e[0] - e[1]) / (root(e[2]) + epsilon), op.input(0)->type);
      }));
}

void lower_lp_normalization(OpContext& op) {
  Builder& b = op.builder();
  Value* x = stashed_input(op);
  const size_t axis = op.axis(op.integer("axis", -1), x->rank());
  const int64_t p = op.integer("p", 2);
  if (p != 1 && p != 2) OpContext::invalid(fmt::format("p is {}, not 1 or 2", p));
  const auto magnitude = [](const Expr& e) { return apply(Op::kAbs, {e}); };
  // Dividing by the largest first keeps the sum from overflowing or vanishing.
  Value* largest = reduce(b, Op::kMax, unary(b, x, magnitude), {axis}, true);
  Value* scaled = elementwise(b, {x, largest}, [](const std::vector<Expr>& e) {
    const Expr usable = greater(e[1], 0) && equal(e[1] - e[1], 0);
    return e[0] / select(usable, e[1], literal(e[1].type(), 1));
  });
  Value* terms = unary(b, scaled, [&](const Expr& e) { return p == 1 ? magnitude(e) : e * e; });
  Value* sums = reduce(b, Op::kAdd, terms, {axis}, true);
  op.set_output(elementwise(b, {scaled, sums}, [&](const std::vector<Expr>& e) {
    const Expr norm = p == 1 ? e[1] : root(e[1]);
    return cast(select(equal(norm, 0), norm, e[0] / norm), op.input(0)->type);
  }));
}

void lower_lrn(OpContext& op) {
  Builder& b = op.builder();
  Value* x = stashed_input(op);
  op.require_rank(x, 2, kMaxRank);
  const int64_t size = count_attribute(op, "size");
  Value* sums = b.reduce(Op::kAdd, x->shape, {size}, [&](Index at, const Index& over) {
    at[1] = at[1] + over[0] - (size - 1) / 2;
    const Dim inside = both(less_equal(0, at[1]), less(at[1], x->shape[1]));
    return branch(truth(inside), load(x, at) * load(x, at), literal(x->type, 0));
  });
  const double gain = op.number("alpha", 1e-4F) / static_cast<double>(size);
  const float beta = op.number("beta", 0.75F);
  op.set_output(elementwise(b, {x, sums}, [&](const std::vector<Expr>& e) {
    const Expr base = e[1] * gain + op.number("bias", 1);
    // Roots are many times faster than a power, and the default is all that models use.
    const Expr divisor =
        beta == 0.75F ? root(base) * root(root(base)) : binary(Op::kPow, base, beta);
    return cast(e[0] / divisor, op.input(0)->type);
  }));
}

constexpr std::string_view kTrailingNorm = "axis epsilon stash_type";

constexpr OpDef kOperators[] = {
    {"BatchNormalization", lower_batch_normalization, 5,
     "epsilon is_test momentum spatial training_mode"},
    {"GroupNormalization", lower_group_normalization, 3, "epsilon num_groups stash_type"},
    {"InstanceNormalization", lower_instance_normalization, 3, "epsilon"},
    {"LayerNormalization", lower_layer_normalization, 3, kTrailingNorm},
    {"LpNormalization", lower_lp_normalization, 1, "axis p"},
    {"LRN", lower_lrn, 1, "alpha beta bias size"},
    {"MeanVarianceNormalization", lower_mean_variance_normalization, 1, "axes epsilon"},
    {"RMSNormalization", lower_rms_normalization, 2, kTrailingNorm},
    {"SimplifiedLayerNormalization", lower_rms_normalization, 2, kTrailingNorm},
};

}  // namespace

std::span<const OpDef> normalisation_operators() { return kOperators; }

}  // namespace om2
