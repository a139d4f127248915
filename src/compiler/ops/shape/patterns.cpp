// Operators whose elements follow from their positions.
#include <cmath>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

void lower_constant_of_shape(OpContext& op) {
  Builder& b = op.builder();
  const auto* value = op.find<TensorData>("value");
  const Expr fill =
      value != nullptr ? only_element(b, b.constant(*value)) : literal(ElementType::kF32, 0);
  op.set_output(filled(b, as_extents(b, op.dims(0)), fill));
}

Dim range_length(Builder& b, const Dim& start, const Dim& limit, const Dim& delta) {
  b.require(negate(equal(delta, 0)), message("its step is 0"), "use a positive or negative step");
  const Dim length =
      delta.bounds().min > 0 ? ceil_div(limit - start, delta) : -floor_div(start - limit, delta);
  return assume_if_usual(b, less_equal(0, length)) ? length : max(length, 0);
}

/// The integer that a float holds: exporters write arange(n, dtype=float) with a cast of n.
std::optional<Dim> whole_number(Builder& b, const Expr& x) {
  constexpr int64_t kExact = 1 << 24;
  if (const std::optional<double> number = x.as_number()) {
    if (std::abs(*number) > kExact || *number != std::trunc(*number)) return std::nullopt;
    return Dim(static_cast<int64_t>(*number));
  }
  if (x.op() != Op::kCast || bits_of(x.type()) < 32) return std::nullopt;
  std::optional<Dim> dim = x.arg(0).as_dim();
  if (dim && b.assume(less_equal(-kExact, *dim)) && b.assume(less_equal(*dim, kExact))) return dim;
  return std::nullopt;
}

Dim float_range_length(Builder& b, const Expr& start, const Expr& limit, const Expr& delta) {
  const std::optional<Dim> first = whole_number(b, start);
  const std::optional<Dim> step = whole_number(b, delta);
  if (const auto end = first && step ? whole_number(b, limit) : std::nullopt) {
    return range_length(b, *first, *end, *step);
  }
  const auto exact = [](const Expr& x) { return cast(x, ElementType::kF64); };
  const Expr steps = apply(Op::kCeil, {(exact(limit) - exact(start)) / exact(delta)});
  const Expr finite =
      check(less(apply(Op::kAbs, {steps}), HUGE_VAL), steps, Failure::kInvalidValue);
  return b.dims_of(scalar(b, cast(max(finite, 0), ElementType::kI64)), {.min = 0}).front();
}

void lower_range(OpContext& op) {
  Builder& b = op.builder();
  require_same_type(op.input(0), op.input(1));
  require_same_type(op.input(0), op.input(2));
  const ElementType type = op.input(0)->type;
  if (!is_float(type)) {
    const Dim start = only_dim(op, 0);
    const Dim delta = only_dim(op, 2);
    op.set_output(b.map({range_length(b, start, only_dim(op, 1), delta)},
                        [&](const Index& at) { return as_type(start + at[0] * delta, type); }));
    return;
  }
  const ElementType wide =
      bits_of(type) < 32 ? op.element_type("stash_type", ElementType::kF32) : type;
  const Expr start = only_element(b, op.input(0));
  const Expr delta = only_element(b, op.input(2));
  const Dim length = float_range_length(b, start, only_element(b, op.input(1)), delta);
  op.set_output(b.map({length}, [&](const Index& at) {
    return cast(as_type(at[0], wide) * cast(delta, wide) + cast(start, wide), type);
  }));
}

/// The number of a diagonal, within what can be added to without overflow.
Dim diagonal(const Dim& number) { return min(max(number, INT64_MIN / 4), INT64_MAX / 4); }

void lower_eye_like(OpContext& op) {
  Value* x = op.input(0);
  op.require_rank(x, 2, 2);
  const ElementType type = op.element_type("dtype", x->type);
  const Dim k = diagonal(op.integer("k", 0));
  op.set_output(op.builder().map(
      x->shape, [&](const Index& at) { return cast(truth(equal(at[0] + k, at[1])), type); }));
}

void lower_trilu(OpContext& op) {
  Value* x = op.input(0);
  op.require_rank(x, 2, kMaxRank);
  const Dim k = op.has_input(1) ? diagonal(only_dim(op, 1)) : 0;
  const bool upper = op.flag("upper", true);
  op.set_output(op.builder().map(x->shape, [&](const Index& at) {
    const Dim edge = at[at.size() - 2] + k;
    const Dim kept = upper ? less_equal(edge, at.back()) : less_equal(at.back(), edge);
    return select(truth(kept), load(x, at), literal(x->type, 0));
  }));
}

void lower_one_hot(OpContext& op) {
  Builder& b = op.builder();
  Value* indices = cast(b, op.input(0), ElementType::kI64);
  const Expr asked = cast(only_element(b, op.input(1)), ElementType::kI64);
  const Dim depth = as_extents(b, b.dims_of(scalar(b, asked))).front();
  Value* values = reshape(b, op.input(2), {2});
  const size_t axis = op.axis(op.integer("axis", -1), indices->rank() + 1);
  const Shape shape =
      join(join(part(indices->shape, 0, axis), {depth}), part(indices->shape, axis));
  op.set_output(b.map(shape, [&](const Index& at) {
    const Expr index = load(indices, join(part(at, 0, axis), part(at, axis + 1)));
    Expr hot = equal(index, Expr(at[axis]));
    if (op.opset() >= 11) hot = hot || equal(index, Expr(at[axis] - depth));
    return select(hot, load(values, {1}), load(values, {0}));
  }));
}

constexpr OpDef kOperators[] = {
    {"ConstantOfShape", lower_constant_of_shape, 1, "value"},
    {"EyeLike", lower_eye_like, 1, "dtype k"},
    {"OneHot", lower_one_hot, 3, "axis"},
    {"Range", lower_range, 3, "stash_type"},
    {"Trilu", lower_trilu, 2, "upper"},
};

}  // namespace

std::span<const OpDef> patterns_operators() { return kOperators; }

}  // namespace om2
