#include "archive/formula.h"

#include <algorithm>

namespace om2 {
namespace {

using enum Formula::Op;

size_t arity_of(Formula::Op op) {
  if (op == kNumber || op == kUnknown) return 0;
  if (op == kExtent || op == kSlot) return 1;
  return op == kSelect ? 3 : 2;
}

int64_t apply(Formula::Op op, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (op) {
    case kAdd:
      if (!__builtin_add_overflow(a, b, &result)) return result;
      return a < 0 ? INT64_MIN : INT64_MAX;
    case kMultiply:
      if (!__builtin_mul_overflow(a, b, &result)) return result;
      return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
    case kFloorDiv:
      if (b == 0) return 0;
      if (b == -1) return apply(kMultiply, a, b);
      return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    case kMin:
      return std::min(a, b);
    case kMax:
      return std::max(a, b);
    case kLess:
      return a < b ? 1 : 0;
    default:
      return a == b ? 1 : 0;
  }
}

using Values = std::vector<std::optional<int64_t>>;

/// `leaf` gives extents and slots, from the formula and the value of its argument.
template <class Leaf>
Values evaluate(std::span<const Formula> formulas, const Leaf& leaf) {
  Values values;
  values.reserve(formulas.size());
  const auto value_of = [&](const Formula& formula) -> std::optional<int64_t> {
    if (formula.op == kNumber) return formula.number;
    if (formula.op == kUnknown) return std::nullopt;
    const std::optional<int64_t> a = values[formula.args[0]];
    if (formula.op == kExtent || formula.op == kSlot) return leaf(formula, a);
    if (formula.op == kSelect) return a ? values[formula.args[*a != 0 ? 1 : 2]] : std::nullopt;
    const std::optional<int64_t> b = values[formula.args[1]];
    if (formula.op == kMultiply && (a == 0 || b == 0)) return 0;
    return a && b ? std::optional(apply(formula.op, *a, *b)) : std::nullopt;
  };
  for (const Formula& formula : formulas) values.push_back(value_of(formula));
  return values;
}

}  // namespace

bool are_well_formed(std::span<const Formula> formulas) {
  return std::ranges::all_of(formulas, [&](const Formula& formula) {
    const auto precedes = [&](FormulaId arg) { return arg < &formula - formulas.data(); };
    return formula.args.size() == arity_of(formula.op) &&
           std::ranges::all_of(formula.args, precedes);
  });
}

std::vector<int64_t> evaluate_in_run(std::span<const Formula> formulas,
                                     const std::function<int64_t(int64_t slot)>& read_slot) {
  const auto leaf = [&](const Formula& formula, std::optional<int64_t> /*foreseen*/) {
    return std::optional(formula.op == kSlot ? read_slot(formula.number) : 0);
  };
  std::vector<int64_t> values;
  values.reserve(formulas.size());
  for (const std::optional<int64_t>& value : evaluate(formulas, leaf)) {
    values.push_back(value.value_or(0));
  }
  return values;
}

Values foresee(std::span<const Formula> formulas,
               std::span<const std::vector<int64_t>> input_shapes) {
  const auto leaf = [&](const Formula& formula,
                        std::optional<int64_t> arg) -> std::optional<int64_t> {
    if (formula.op == kSlot) return arg;
    const auto input = static_cast<size_t>(formula.number);
    const auto axis = static_cast<size_t>(arg.value_or(-1));
    if (input >= input_shapes.size() || axis >= input_shapes[input].size()) return std::nullopt;
    return input_shapes[input][axis];
  };
  return evaluate(formulas, leaf);
}

}  // namespace om2
