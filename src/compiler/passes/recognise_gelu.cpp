#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "compiler/graph/expr_walk.h"
#include "compiler/passes/passes.h"

namespace om2 {
namespace {

bool is_about(const Expr& expr, double number) {
  return std::abs(expr.as_number().value_or(0) / number - 1) < 1e-6;
}

/// Whether `expr` is 1 + erf(x / sqrt(2)).
bool is_gate_of(const Expr& expr, const Expr& x) {
  if (expr.op() != Op::kAdd || expr.arg(1).as_number() != 1 || expr.arg(0).op() != Op::kErf)
    return false;
  const Expr& scaled = expr.arg(0).arg(0);
  return ((scaled.op() == Op::kDiv && is_about(scaled.arg(1), std::numbers::sqrt2)) ||
          (scaled.op() == Op::kMul && is_about(scaled.arg(1), 1 / std::numbers::sqrt2))) &&
         scaled.arg(0) == x;
}

/// The x of a product of x, its gate and a half.
Expr gelu_argument(const Expr& product) {
  if (product.op() != Op::kMul || product.type() != ElementType::kF32) return {};
  for (size_t side = 0; side < 2; ++side) {
    const Expr& pair = product.arg(side);
    if (pair.op() != Op::kMul) continue;
    const std::array factors = {pair.arg(0), pair.arg(1), product.arg(1 - side)};
    std::array order = {0, 1, 2};
    do {
      const Expr& x = factors[order[0]];
      if (factors[order[1]].as_number() == 0.5 && is_gate_of(factors[order[2]], x)) return x;
    } while (std::ranges::next_permutation(order).found);
  }
  return {};
}

}  // namespace

int64_t recognise_gelu(Graph& graph) {
  int64_t count = 0;
  for_each_node(graph.main, [&](Node& node) {
    node.body = rewrite(node.body, [&](const Expr& part) {
      const Expr x = gelu_argument(part);
      if (!x.exists()) return part;
      ++count;
      return apply(Op::kGelu, {x});
    });
  });
  return count;
}

}  // namespace om2
