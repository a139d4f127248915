// Operators on matrices.
#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

void lower_matmul(OpContext& op) {
  Builder& b = op.builder();
  require_same_type(op.input(0), op.input(1));
  op.set_output(cast(b, matmul(b, op.input(0), op.input(1)), op.input(0)->type));
}

Value* transposed_if(const OpContext& op, std::string_view flag, Value* x) {
  if (!op.flag(flag) || x->rank() < 2) return x;
  return move_axis(op.builder(), x, x->rank() - 1, x->rank() - 2);
}

void lower_gemm(OpContext& op) {
  Builder& b = op.builder();
  Value* left = op.input(0);
  Value* right = op.input(1);
  op.require_rank(left, 1, op.opset() < 29 ? 2 : kMaxRank);
  op.require_rank(right, 2, 2);
  require_same_type(left, right);
  const float alpha = op.number("alpha", 1);
  const float beta = op.number("beta", 1);
  // The factors are floats even when the matrices hold integers.
  const bool exact = is_float(left->type) || (alpha == 1 && beta == 1);
  const auto scaled = [&](Value* x, float factor) {
    x = exact ? widen(b, x) : cast(b, x, ElementType::kF64);
    return factor == 1 ? x : unary(b, x, [&](const Expr& element) { return element * factor; });
  };

  Value* y = scaled(
      matmul(b, transposed_if(op, "transA", left), transposed_if(op, "transB", right)), alpha);
  if (op.has_input(2) && beta != 0) {
    y = elementwise(b, Op::kAdd, y, broadcast_to(b, scaled(op.input(2), beta), y->shape));
  }
  op.set_output(cast(b, y, left->type));
}

void lower_det(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  op.require_float(x);
  op.require_rank(x, 2, kMaxRank);
  const Dim size = b.require_equal(x->shape[x->rank() - 2], x->shape.back(),
                                   message("the matrices of ", x->shape, " are not square"),
                                   "check the shapes of the inputs");
  Value* y = b.graph().new_value(x->type, part(x->shape, 0, x->rank() - 2));
  b.call({.header = "library/determinant.h",
          .function = "determinants",
          .types = {x->type},
          .scalars = {product(y->shape), size}},
         {x}, {y});
  op.set_output(y);
}

constexpr OpDef kOperators[] = {
    {"Det", lower_det, 1},
    {"Gemm", lower_gemm, 3, "alpha beta broadcast transA transB"},
    {"MatMul", lower_matmul, 2},
};

}  // namespace

std::span<const OpDef> matrices_operators() { return kOperators; }

}  // namespace om2
