#include "compiler/graph/library_epilogue.h"

#include <algorithm>
#include <cmath>

#include "compiler/graph/expr_walk.h"

namespace om2 {
namespace {

constexpr ElementType kF32 = ElementType::kF32;

/// Never folded, as a load of a small constant would be.
Expr wide_element(Value* value, const Index& index) {
  return widen(Expr(ExprNode{
      .op = Op::kLoad, .type = value->type, .args = {index.begin(), index.end()}, .value = value}));
}

Expr only_reader_of(const Expr& part, const Expr& whole) {
  std::vector<Expr> readers;
  for_each_part(whole, [&](const Expr& other) {
    if (std::ranges::count(other->args, part) > 0) readers.push_back(other);
  });
  return readers.size() == 1 ? readers[0] : Expr();
}

bool has_branch(const Expr& expr) {
  bool found = false;
  for_each_part(expr, [&](const Expr& part) { found |= part.op() == Op::kBranch; });
  return found;
}

bool take_addend(const Expr& addend, const Node& product, EpilogueStart& start) {
  // Under a branch, a load may be out of range wherever it is not evaluated.
  if (addend->reads_result || addend->can_fail || has_branch(product.epilogue)) return false;
  const Uses column = index_bit(static_cast<int>(vector_axis(product).value_or(0)));
  if ((addend->uses & kUsesIndex & ~column) == 0) {
    start.bias = start.bias.exists() ? start.bias + addend : addend;
    return true;
  }
  if (addend.op() == Op::kAdd) {
    return take_addend(addend.arg(0), product, start) && take_addend(addend.arg(1), product, start);
  }
  const Expr& load = addend.op() == Op::kCast ? addend.arg(0) : addend;
  if (start.residual.exists() || load.op() != Op::kLoad || !index_of(load) ||
      om2::product(load->value->shape) != om2::product(product.output()->shape)) {
    return false;
  }
  start.residual = load;
  return true;
}

/// Lengthens `start` by `step`, the operation that reads its part.
bool take(const Expr& step, const Node& product, ElementType factor_type, EpilogueStart& start) {
  if (step.op() == Op::kCast) {
    start.is_rounded |= step.type() != kF32;
    return step.type() == kF32 || step.type() == factor_type;
  }
  if (start.relu || step->args.size() != 2) return false;
  const Expr& other = step.arg(step.arg(0) == start.part ? 1 : 0);
  const double number = step.arg(1).as_number().value_or(NAN);
  start.is_rounded &= step.op() == Op::kMax;
  switch (step.op()) {
    case Op::kMul:
    case Op::kDiv:
      start.scale =
          static_cast<float>(step.op() == Op::kMul ? start.scale * number : start.scale / number);
      return std::isnormal(start.scale) && !start.bias.exists() && !start.residual.exists();
    case Op::kAdd:
      return take_addend(other, product, start);
    case Op::kMax:
      start.relu = true;
      return number == 0;
    default:
      return false;
  }
}

}  // namespace

Expr LibraryEpilogue::expression(const Node& product) const {
  const Index at = loop_index(product.output()->shape);
  Expr sum = result(kF32) * scale;
  if (bias != nullptr) sum = sum + wide_element(bias, {at[vector_axis(product).value_or(0)]});
  if (residual != nullptr) sum = sum + wide_element(residual, at);
  return cast(relu ? max(sum, 0) : sum, product.output()->type);
}

LibraryEpilogue LibraryEpilogue::of(const Node& product) {
  LibraryEpilogue steps;
  for_each_part(product.epilogue, [&](const Expr& part) {
    if (part.op() == Op::kLoad)
      (part->args.size() == 1 ? steps.bias : steps.residual) = part->value;
    if (part.op() == Op::kMul) steps.scale = static_cast<float>(part.arg(1)->number);
    steps.relu |= part.op() == Op::kMax;
  });
  return steps;
}

std::vector<EpilogueStart> epilogue_starts(const Node& product, ElementType factor_type) {
  std::vector<EpilogueStart> starts = {{.part = result(kF32)}};
  for (;;) {
    EpilogueStart next = starts.back();
    const Expr step = only_reader_of(next.part, product.epilogue);
    if (!step.exists() || !take(step, product, factor_type, next)) return starts;
    next.part = step;
    starts.push_back(next);
  }
}

}  // namespace om2
