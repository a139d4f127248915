#include "compiler/ops/rounding.h"

#include <cmath>

namespace om2 {
namespace {

/// The largest number of the types to which `saturate` applies.
std::optional<double> largest_float8(ElementType type) {
  switch (type) {
    case ElementType::kF8E4M3FN:
      return 448;
    case ElementType::kF8E4M3FNUZ:
      return 240;
    case ElementType::kF8E5M2:
    case ElementType::kF8E5M2FNUZ:
      return 57344;
    default:
      return std::nullopt;
  }
}

}  // namespace

Expr round_into(const Expr& x, ElementType type) {
  if (!is_integer(type)) return cast(x, type);
  const double end = std::ldexp(1.0, bits_of(type) - (is_signed(type) ? 1 : 0));
  return cast(min(max(apply(Op::kRound, {x}), is_signed(type) ? -end : 0), end - 1), type);
}

Expr cast_saturating(const OpContext& op, const Expr& x, ElementType type) {
  const std::optional<double> largest = largest_float8(type);
  if (!largest || !op.flag("saturate", true)) return cast(x, type);
  const Expr wide = is_float(x.type()) ? widen(x) : cast(x, ElementType::kF32);
  const Expr clamped = min(max(wide, -*largest), *largest);
  const bool infinity_is_nan =
      op.opset() < 24 && (type == ElementType::kF8E4M3FNUZ || type == ElementType::kF8E5M2FNUZ);
  if (!infinity_is_nan) return cast(clamped, type);
  return cast(select(equal(apply(Op::kAbs, {wide}), HUGE_VAL), wide, clamped), type);
}

}  // namespace om2
