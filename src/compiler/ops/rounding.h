// Conversions to narrower types that stop at the ends of their range.
#pragma once

#include "compiler/lower/operator.h"

namespace om2 {

/// The value of `type` that is nearest to the float x: integers round to even, and saturate.
Expr round_into(const Expr& x, ElementType type);

/// A cast, which saturates to a float8 type unless the node's attribute saturate is 0.
Expr cast_saturating(const OpContext& op, const Expr& x, ElementType type);

}  // namespace om2
