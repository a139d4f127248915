// Operators that combine tensors element by element: arithmetic, comparison, logic and bits.
#include <cfloat>
#include <cmath>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

using Operands = std::vector<Expr>;

/// Before opset 7, `axis` says where the axes of the second operand begin among those of the first.
Value* second_operand(const OpContext& op) {
  Value* right = op.input(1);
  if (!op.flag("broadcast") || !op.has("axis") || product(right->shape) == 1) return right;
  const size_t rank = op.input(0)->rank();
  const size_t end = op.axis(op.integer("axis", 0), rank) + right->rank();
  if (end > rank) op.invalid("from `axis` on, the first input has fewer axes than the second");
  return reshape(op.builder(), right, join(right->shape, Shape(rank - end, 1)));
}

void combine(const OpContext& op, const std::function<Expr(const Expr&, const Expr&)>& function) {
  op.set_output(elementwise(op.builder(), {op.input(0), second_operand(op)},
                            [&](const Operands& x) { return function(x[0], x[1]); }));
}

template <Op kOp>
void lower_binary(OpContext& op) {
  combine(op, [](const Expr& x, const Expr& y) { return apply(kOp, {x, y}); });
}

template <Op kOp>
void lower_swapped(OpContext& op) {
  combine(op, [](const Expr& x, const Expr& y) { return apply(kOp, {y, x}); });
}

template <Op kOp>
void lower_bitwise(OpContext& op) {
  if (is_float(op.input(0)->type)) op.invalid("its inputs are floats, not integers or bools");
  lower_binary<kOp>(op);
}

void lower_bit_shift(OpContext& op) {
  require_integer(op.input(0));
  if (choice(op, "direction", "", {"LEFT", "RIGHT"}) == "LEFT") {
    lower_binary<Op::kShiftLeft>(op);
  } else {
    lower_binary<Op::kShiftRight>(op);
  }
}

/// Applies `divide`, and fails the run on an integer division by zero.
void combine_by_division(const OpContext& op, Expr (*divide)(const Expr&, const Expr&)) {
  combine(op, [&](const Expr& x, const Expr& y) {
    if (is_float(y.type())) return divide(x, y);
    return check(!equal(y, 0), divide(x, y), Failure::kDivisionByZero);
  });
}

Expr quotient(const Expr& x, const Expr& y) { return x / y; }

Expr truncated_remainder(const Expr& x, const Expr& y) { return apply(Op::kRem, {x, y}); }

/// Has the sign of the divisor.
Expr floored_remainder(const Expr& x, const Expr& y) {
  if (!is_float(x.type()) && !is_signed(x.type())) return truncated_remainder(x, y);
  const std::optional<Dim> top = x.as_dim();
  const std::optional<Dim> bottom = y.as_dim();
  if (top && bottom && x.type() == y.type()) return as_type(floor_mod(*top, *bottom), x.type());

  const Expr divisor = widen(y);
  const Expr rest = truncated_remainder(widen(x), divisor);
  const Expr same_sign = equal(less(rest, 0), less(divisor, 0));
  const Expr zero = select(less(divisor, 0), literal(rest.type(), -0.0), literal(rest.type(), 0));
  return cast(select(equal(rest, 0), zero, select(same_sign, rest, rest + divisor)), x.type());
}

void lower_div(OpContext& op) { combine_by_division(op, quotient); }

void lower_mod(OpContext& op) {
  combine_by_division(op, op.flag("fmod") ? truncated_remainder : floored_remainder);
}

/// A type that holds both operands of Pow.
ElementType power_type(const Expr& base, const Expr& exponent) {
  const std::optional<double> known = exponent.as_number();
  if (!is_float(base.type())) {
    const bool whole = !is_float(exponent.type()) || (known && *known == std::trunc(*known));
    return whole ? ElementType::kI64 : ElementType::kF64;
  }
  const bool fits_float32 = arithmetic_type(exponent.type()) == ElementType::kF32 ||
                            bits_of(exponent.type()) <= 16 ||
                            (known && static_cast<float>(*known) == *known);
  return fits_float32 ? arithmetic_type(base.type()) : ElementType::kF64;
}

void lower_pow(OpContext& op) {
  combine(op, [](const Expr& base, const Expr& exponent) {
    const ElementType type = power_type(base, exponent);
    return cast(apply(Op::kPow, {cast(base, type), cast(exponent, type)}), base.type());
  });
}

/// All inputs combined from the left, in their arithmetic type.
Value* fold_inputs(const OpContext& op, Op combine) {
  Builder& b = op.builder();
  Value* total = widen(b, op.input(0));
  for (size_t i = 1; i < op.input_count(); ++i) {
    total = elementwise(b, combine, total, widen(b, op.input(i)));
  }
  return total;
}

template <Op kOp>
void lower_variadic(OpContext& op) {
  op.set_output(cast(op.builder(), fold_inputs(op, kOp), op.input(0)->type));
}

void lower_mean(OpContext& op) {
  op.set_output(unary(op.builder(), fold_inputs(op, Op::kAdd), [&](const Expr& sum) {
    return cast(sum / static_cast<double>(op.input_count()), op.input(0)->type);
  }));
}

void lower_where(OpContext& op) {
  if (op.input(0)->type != ElementType::kBool) op.invalid("its condition is not of type bool");
  require_same_type(op.input(1), op.input(2));
  op.set_output(elementwise(op.builder(), op.inputs(),
                            [](const Operands& x) { return select(x[0], x[1], x[2]); }));
}

/// What Clip takes for a bound that is left out, so that it leaves no infinity.
double largest_finite(ElementType type) {
  if (type == ElementType::kF16) return 0x1.ffcp15;
  if (type == ElementType::kBF16) return 0x1.fep127;
  return type == ElementType::kF32 ? FLT_MAX : DBL_MAX;
}

void lower_clip(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  const auto bound = [&](size_t input, std::string_view attribute, double sign) {
    if (op.has(attribute)) return literal(x->type, op.number(attribute, 0));
    if (op.has_input(input)) return only_element(b, op.input(input));
    return is_float(x->type) ? literal(x->type, sign * largest_finite(x->type)) : Expr();
  };
  const Expr low = bound(1, "min", -1);
  const Expr high = bound(2, "max", 1);
  op.set_output(unary(b, x, [&](const Expr& element) {
    const Expr raised = low.exists() ? max(element, low) : element;
    return high.exists() ? min(raised, high) : raised;
  }));
}

constexpr std::string_view kLegacyBroadcast = "axis broadcast";

constexpr OpDef kOperators[] = {
    {"Add", lower_binary<Op::kAdd>, 2, kLegacyBroadcast},
    {"And", lower_bitwise<Op::kBitAnd>, 2, kLegacyBroadcast},
    {"BitShift", lower_bit_shift, 2, "direction"},
    {"BitwiseAnd", lower_bitwise<Op::kBitAnd>, 2},
    {"BitwiseOr", lower_bitwise<Op::kBitOr>, 2},
    {"BitwiseXor", lower_bitwise<Op::kBitXor>, 2},
    {"Clip", lower_clip, 3, "max min"},
    {"Div", lower_div, 2, kLegacyBroadcast},
    {"Equal", lower_binary<Op::kEqual>, 2, kLegacyBroadcast},
    {"Greater", lower_swapped<Op::kLess>, 2, kLegacyBroadcast},
    {"GreaterOrEqual", lower_swapped<Op::kLessEqual>, 2},
    {"Less", lower_binary<Op::kLess>, 2, kLegacyBroadcast},
    {"LessOrEqual", lower_binary<Op::kLessEqual>, 2},
    {"Max", lower_variadic<Op::kMax>, kAnyNumber},
    {"Mean", lower_mean, kAnyNumber},
    {"Min", lower_variadic<Op::kMin>, kAnyNumber},
    {"Mod", lower_mod, 2, "fmod"},
    {"Mul", lower_binary<Op::kMul>, 2, kLegacyBroadcast},
    {"Or", lower_bitwise<Op::kBitOr>, 2, kLegacyBroadcast},
    {"Pow", lower_pow, 2, kLegacyBroadcast},
    {"Sub", lower_binary<Op::kSub>, 2, kLegacyBroadcast},
    {"Sum", lower_variadic<Op::kAdd>, kAnyNumber},
    {"Where", lower_where, 3},
    {"Xor", lower_bitwise<Op::kBitXor>, 2, kLegacyBroadcast},
};

}  // namespace

std::span<const OpDef> arithmetic_operators() { return kOperators; }

}  // namespace om2
