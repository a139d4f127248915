// Arithmetic on constants, by the very functions that kernels use.
#pragma once

#include <vector>

#include "compiler/graph/expr.h"

namespace om2 {

Expr cast_constant(const Expr& x, ElementType type);
Expr bit_cast_constant(const Expr& x, ElementType type);
/// Narrow floats have been widened.
Expr apply_to_constants(Op op, const std::vector<Expr>& args);

}  // namespace om2
