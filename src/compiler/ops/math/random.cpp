// Operators that draw random numbers.
#include <bit>
#include <numbers>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/running.h"

namespace om2 {
namespace {

/// Numbers from [0, 1), as precise as arithmetic on `type`.
Value* draw(const OpContext& op, ElementType type, const Shape& shape) {
  if (!is_float(type)) op.invalid("its type is not a float");
  Value* numbers = op.builder().graph().new_value(arithmetic_type(type), shape);
  op.builder().call(
      {.header = "library/random.h",
       .function = "uniform_numbers",
       .types = {numbers->type},
       .scalars = {product(shape), op.has("seed"), std::bit_cast<int32_t>(op.number("seed", 0))},
       .repeatable = false},
      {}, {numbers});
  return numbers;
}

Value* uniform(const OpContext& op, ElementType type, const Shape& shape) {
  const double low = op.number("low", 0);
  const double width = op.number("high", 1) - low;
  return unary(op.builder(), draw(op, type, shape),
               [&](const Expr& u) { return cast(u * width + low, type); });
}

/// By the Box-Muller transform.
Value* normal(const OpContext& op, ElementType type, const Shape& shape) {
  Value* pairs = draw(op, type, join({2}, shape));
  return op.builder().map(shape, [&](const Index& at) {
    const Expr radius = apply(Op::kSqrt, {apply(Op::kLog, {1 - load(pairs, join({0}, at))}) * -2});
    const Expr angle = load(pairs, join({1}, at)) * (2 * std::numbers::pi);
    const Expr standard = radius * apply(Op::kCos, {angle});
    return cast(standard * op.number("scale", 1) + op.number("mean", 0), type);
  });
}

using Distribution = Value* (*)(const OpContext&, ElementType, const Shape&);

template <Distribution kDistribution>
void lower_random(OpContext& op) {
  const Shape shape =
      as_extents(op.builder(), to_shape(op.required<std::vector<int64_t>>("shape")));
  op.set_output(kDistribution(op, op.element_type("dtype", ElementType::kF32), shape));
}

template <Distribution kDistribution>
void lower_random_like(OpContext& op) {
  const Value* like = op.input(0);
  op.set_output(kDistribution(op, op.element_type("dtype", like->type), like->shape));
}

void lower_bernoulli(OpContext& op) {
  Value* chances = op.input(0);
  Value* numbers = draw(op, chances->type, chances->shape);
  const ElementType type = op.element_type("dtype", chances->type);
  op.set_output(op.builder().map(chances->shape, [&](const Index& at) {
    return cast(less(load(numbers, at), widen(load(chances, at))), type);
  }));
}

/// A sample's class is the number of classes whose running total of chances it has passed.
void lower_multinomial(OpContext& op) {
  Builder& b = op.builder();
  op.require_rank(op.input(0), 2, 2);
  Value* chances = normalise(b, op.input(0), {.kind = Normalise::Kind::kSoftmax, .axis = 1});
  Value* totals = running_total(b, cast(b, chances, ElementType::kF64), {"running_sum", 1});
  const Dim last = b.extent(chances->shape[1] - 1, message("there are no classes"),
                            "check the shapes of the inputs");
  const Shape shape = as_extents(b, {chances->shape[0], op.integer("sample_size", 1)});
  Value* numbers = draw(op, totals->type, shape);
  const ElementType type = op.element_type("dtype", ElementType::kI32);
  op.set_output(b.reduce(Op::kAdd, shape, {last}, [&](const Index& at, const Index& over) {
    const Expr sample = load(numbers, at) * load(totals, {at[0], last});
    return cast(less_equal(load(totals, {at[0], over[0]}), sample), type);
  }));
}

constexpr OpDef kOperators[] = {
    {"Bernoulli", lower_bernoulli, 1, "dtype seed"},
    {"Multinomial", lower_multinomial, 1, "dtype sample_size seed"},
    {"RandomNormal", lower_random<normal>, 0, "dtype mean scale seed shape"},
    {"RandomNormalLike", lower_random_like<normal>, 1, "dtype mean scale seed"},
    {"RandomUniform", lower_random<uniform>, 0, "dtype high low seed shape"},
    {"RandomUniformLike", lower_random_like<uniform>, 1, "dtype high low seed"},
};

}  // namespace

std::span<const OpDef> random_operators() { return kOperators; }

}  // namespace om2
