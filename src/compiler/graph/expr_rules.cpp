// The operations on expressions, each with the rules that simplify it. No rule changes a result,
// except that small whole powers become products.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "compiler/graph/constant_math.h"
#include "compiler/graph/expr.h"

namespace om2 {
namespace {

Bounds bounds_of(ElementType type) {
  if (type == ElementType::kBool) return {0, 1};
  const int value_bits = std::min(bits_of(type) - (is_signed(type) ? 1 : 0), 63);
  const int64_t largest = INT64_MAX >> (63 - value_bits);
  return {is_signed(type) ? -largest - 1 : 0, largest};
}

bool contains(Bounds outer, Bounds inner) {
  return outer.min <= inner.min && inner.max <= outer.max;
}

/// `dim` in an integer type, unless it might wrap: Dims are simplified as if they never did.
std::optional<Expr> typed_dim(const Dim& dim, ElementType type) {
  constexpr int64_t kModest = int64_t{1} << 40;
  const auto modest = [](int64_t number) { return number > -kModest && number < kModest; };
  const bool safe =
      modest(dim.constant()) &&
      std::ranges::all_of(dim.terms(), [&](const Term& term) { return modest(term.coefficient); });
  if (!safe || !contains(bounds_of(type), dim.bounds())) return std::nullopt;
  return Expr(ExprNode{.op = Op::kDim, .type = type, .dim = dim});
}

bool cast_is_exact(ElementType from, ElementType to) {
  if (is_float(from))
    return (to == ElementType::kF32 || to == ElementType::kF64) && bits_of(from) < bits_of(to);
  if (is_float(to)) return from == ElementType::kBool && to != ElementType::kF8E8M0;
  return from != ElementType::kU64 && contains(bounds_of(to), bounds_of(from));
}

Dim truncating_div(const Dim& a, const Dim& positive) {
  return select(less(a, 0), -floor_div(-a, positive), floor_div(a, positive));
}

std::optional<Dim> apply_to_dims(Op op, const Dim& a, const Dim& b, bool logical) {
  // Division by zero has been turned into a guard by now, or is left to the kernel.
  const bool natural_divisor = b.bounds().min >= 0;
  // clang-format off
  switch (op) {
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kMin: return min(a, b);
    case Op::kMax: return max(a, b);
    case Op::kNeg: return -a;
    case Op::kAbs: return max(a, -a);
    case Op::kLess: return less(a, b);
    case Op::kLessEqual: return less_equal(a, b);
    case Op::kEqual: return equal(a, b);
    case Op::kDiv: if (natural_divisor) return truncating_div(a, b); break;
    case Op::kRem: if (natural_divisor) return a - b * truncating_div(a, b); break;
    case Op::kBitAnd: if (logical) return both(a, b); break;
    case Op::kBitOr: if (logical) return either(a, b); break;
    case Op::kBitXor: if (logical) return negate(equal(a, b)); break;
    case Op::kBitNot: if (logical) return negate(a); break;
    default: break;
  }
  // clang-format on
  return std::nullopt;
}

std::optional<Expr> simplify_power(const Expr& x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == -1 && is_float(x.type())) return 1 / x;
  if (exponent == 0.5) {
    const Expr infinity = literal(x.type(), INFINITY);
    return select(equal(x, -infinity), infinity, apply(Op::kSqrt, {x}) + 0);
  }
  return std::nullopt;
}

/// For x op constant.
std::optional<Expr> simplify_with_constant(Op op, const Expr& x, const Expr& constant) {
  const double number = constant.as_number().value_or(NAN);
  const bool logical = x.type() == ElementType::kBool;
  if ((op == Op::kMul || op == Op::kDiv) && number == 1) return x;
  if (op == Op::kAdd && number == 0 && !is_float(x.type())) return x;
  if (op == Op::kPow) return simplify_power(x, number);
  if (logical && (op == Op::kBitAnd || op == Op::kBitOr)) {
    if ((op == Op::kBitAnd) == (number != 0)) return x;
    if (!x->can_fail) return constant;
  }
  int exponent = 0;
  if (op == Op::kDiv && is_float(x.type()) && std::frexp(number, &exponent) == 0.5 &&
      std::abs(exponent) < 100) {
    return x * (1 / number);
  }
  return std::nullopt;
}

bool is_commutative(Op op) {
  return op == Op::kAdd || op == Op::kMul || op == Op::kMin || op == Op::kMax || op == Op::kEqual ||
         (op >= Op::kBitAnd && op <= Op::kBitXor);
}

void require_same_type(std::string_view what, const Expr& a, const Expr& b) {
  if (a.type() == b.type()) return;
  throw Error(
      Fault::kModel,
      fmt::format("'{}' is applied to {} and {}", what, name_of(a.type()), name_of(b.type())),
      "cast the operands to one type");
}

void require_applicable(Op op, ElementType type) {
  const bool bitwise = op >= Op::kBitAnd && op <= Op::kShiftRight;
  const bool on_truths = op == Op::kMin || op == Op::kMax || is_comparison(op) ||
                         (op >= Op::kBitAnd && op <= Op::kBitNot);
  const bool applicable = type == ElementType::kBool ? on_truths
                          : is_float(type)           ? !bitwise
                                                     : op <= Op::kPow;
  if (applicable) return;
  throw Error(Fault::kModel, fmt::format("'{}' does not apply to {}", name_of(op), name_of(type)),
              "cast the operand to a type that the operator takes");
}

Expr choose(Op op, const Expr& condition, const Expr& a, const Expr& b) {
  require_same_type("where", a, b);
  if (condition.type() != ElementType::kBool) {
    throw Error(Fault::kModel, fmt::format("a condition is {}", name_of(condition.type())),
                "cast it to bool");
  }
  if (condition.is_constant()) return condition->dim.constant() != 0 ? a : b;
  if (a == b && !condition->can_fail) return a;
  if (condition.as_dim() && a.as_dim() && b.as_dim()) {
    return Expr(
        ExprNode{.op = Op::kDim, .type = a.type(), .dim = select(condition->dim, a->dim, b->dim)});
  }
  return Expr(ExprNode{.op = op, .type = a.type(), .args = {condition, a, b}});
}

}  // namespace

Expr extreme_value(ElementType type, bool highest) {
  if (is_float(type)) return literal(type, highest ? INFINITY : -INFINITY);
  if (type == ElementType::kU64 && highest) return integer(type, -1);
  return integer(type, highest ? bounds_of(type).max : bounds_of(type).min);
}

Expr cast(const Expr& x, ElementType type) {
  if (x.type() == type) return x;
  if (x.is_constant()) return cast_constant(x, type);
  if (x.op() == Op::kDim && !is_float(type)) {
    if (type == ElementType::kBool) return truth(negate(equal(x->dim, 0)));
    if (const std::optional<Expr> same = typed_dim(x->dim, type)) return *same;
  }
  if (x.op() == Op::kCast && cast_is_exact(x.arg(0).type(), x.type())) return cast(x.arg(0), type);
  return Expr(ExprNode{.op = Op::kCast, .type = type, .args = {x}});
}

Expr bit_cast(const Expr& x, ElementType type) {
  require_invariant(bits_of(x.type()) == bits_of(type), "a bit cast changes the width");
  if (x.type() == type) return x;
  if (x.is_constant()) return bit_cast_constant(x, type);
  return Expr(ExprNode{.op = Op::kBitCast, .type = type, .args = {x}});
}

Expr select(const Expr& condition, const Expr& a, const Expr& b) {
  return choose(Op::kSelect, condition, a, b);
}

Expr branch(const Expr& condition, const Expr& a, const Expr& b) {
  return choose(a->loads || b->loads || a->can_fail || b->can_fail ? Op::kBranch : Op::kSelect,
                condition, a, b);
}

Expr check(const Expr& condition, const Expr& x, Failure failure) {
  if (condition == truth(1)) return x;
  return Expr(
      ExprNode{.op = Op::kCheck, .type = x.type(), .args = {condition, x}, .failure = failure});
}

Expr binary(Op op, const Expr& a, const Operand& b) { return apply(op, {a, b.like(a)}); }

Expr apply(Op op, std::vector<Expr> args) {
  const ElementType type = args[0].type();
  const ElementType result_type = is_comparison(op) ? ElementType::kBool : type;
  require_same_type(name_of(op), args.front(), args.back());
  require_applicable(op, type);
  if (arithmetic_type(type) != type) {
    for (Expr& arg : args) arg = widen(arg);
    return cast(om2::apply(op, std::move(args)), result_type);
  }
  if (op == Op::kBitNot && args[0] == truth(1)) return truth(0);
  if (args.front().is_constant() && args.back().is_constant()) return apply_to_constants(op, args);
  if (args.front().as_dim() && args.back().as_dim()) {
    const std::optional<Dim> dim =
        apply_to_dims(op, args.front()->dim, args.back()->dim, type == ElementType::kBool);
    if (dim && result_type == ElementType::kBool) return truth(*dim);
    if (const auto typed = dim ? typed_dim(*dim, type) : std::nullopt) return *typed;
  }
  if (!is_float(type) && op >= Op::kFloor && op <= Op::kTrunc) return args[0];
  if (is_commutative(op) && args[0].is_constant()) std::swap(args[0], args[1]);
  if (args.back().is_constant()) {
    if (const auto simpler = simplify_with_constant(op, args[0], args[1])) return *simpler;
  }
  return Expr(ExprNode{.op = op, .type = result_type, .args = std::move(args)});
}

}  // namespace om2
