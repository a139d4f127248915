// Operators that change the type of elements, or nothing at all.
#include <cmath>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rounding.h"

namespace om2 {
namespace {

/// To float8_e8m0, which holds powers of two. Rounding adds to the fraction, then drops it.
Expr to_power_of_two(const OpContext& op, const Expr& x) {
  constexpr int64_t kFraction = (int64_t{1} << 52) - 1;
  constexpr double kLeast = 0x1p-127;
  constexpr double kLargest = 0x1p127;
  const std::string mode = choice(op, "round_mode", "up", {"up", "down", "nearest"});
  const int64_t carry = mode == "up" ? kFraction : mode == "down" ? 0 : kFraction / 2 + 1;

  const Expr magnitude = apply(Op::kAbs, {cast(x, ElementType::kF64)});
  const Expr clamped = min(max(magnitude, kLeast), kLargest);
  const Expr bits = bit_cast(clamped, ElementType::kI64) + integer(ElementType::kI64, carry);
  const Expr power = bit_cast(apply(Op::kBitAnd, {bits, integer(ElementType::kI64, ~kFraction)}),
                              ElementType::kF64);
  const Expr valid = equal(clamped, op.flag("saturate", true) ? clamped : magnitude);
  return cast(select(valid, power, literal(ElementType::kF64, NAN)), ElementType::kF8E8M0);
}

/// ONNX leaves floats out of range undefined. Its reference, through ml_dtypes, makes them zero.
Expr to_small_integer(const Expr& x, ElementType type) {
  const Expr whole = apply(Op::kTrunc, {widen(x)});
  const Expr wrapped = cast(whole, type);
  return select(equal(cast(wrapped, whole.type()), whole), wrapped, integer(type, 0));
}

void convert(const OpContext& op, ElementType type) {
  if (type == ElementType::kString) {
    op.unsupported("it makes strings", "convert the numbers to text outside the model");
  }
  Builder& b = op.builder();
  Value* x = op.input(0);
  if (type == ElementType::kF8E8M0) {
    op.set_output(unary(b, x, [&](const Expr& element) { return to_power_of_two(op, element); }));
  } else if (is_float(type) && bits_of(type) == 8) {
    op.set_output(
        unary(b, x, [&](const Expr& element) { return cast_saturating(op, element, type); }));
  } else if (is_float(x->type) && is_integer(type) && bits_of(type) < 8) {
    op.set_output(
        unary(b, x, [&](const Expr& element) { return to_small_integer(element, type); }));
  } else {
    op.set_output(cast(b, x, type));
  }
}

ElementType target_type(const OpContext& op) {
  op.required<int64_t>("to");
  return op.element_type("to", ElementType::kF32);
}

/// Before opset 6 the type is given by its name in TensorProto.
ElementType named_target_type(const OpContext& op) {
  constexpr std::string_view kNames[] = {"FLOAT",  "UINT8",  "INT8",   "UINT16", "INT16",
                                         "INT32",  "INT64",  "STRING", "BOOL",   "FLOAT16",
                                         "DOUBLE", "UINT32", "UINT64"};
  const auto& name = op.required<std::string>("to");
  for (size_t i = 0; i < std::size(kNames); ++i) {
    if (kNames[i] == name) return static_cast<ElementType>(i + 1);
  }
  op.invalid("attribute 'to' names no type");
}

void lower_cast(OpContext& op) {
  convert(op, op.opset() < 6 ? named_target_type(op) : target_type(op));
}

void lower_cast_like(OpContext& op) { convert(op, op.input(1)->type); }

void lower_bit_cast(OpContext& op) {
  const ElementType type = target_type(op);
  if (type == ElementType::kString || bits_of(type) != bits_of(op.input(0)->type)) {
    op.invalid("the two types differ in width", "use Cast");
  }
  op.set_output(unary(op.builder(), op.input(0), [&](const Expr& x) { return bit_cast(x, type); }));
}

void lower_identity(OpContext& op) { op.set_output(0, op.datum(0)); }

void lower_dropout(OpContext& op) {
  const bool training = op.has_input(2) && only_integer(op, 2) != 0;
  if (training && (!op.has_input(1) || op.numbers(1) != std::vector{0.0})) {
    op.unsupported("it is in training mode", "export the model for inference");
  }
  Value* x = op.input(0);
  op.set_output(x);
  if (op.wants_output(1)) {
    const ElementType mask_type = op.opset() < 10 ? x->type : ElementType::kBool;
    op.set_output(1, filled(op.builder(), x->shape, literal(mask_type, 1)));
  }
}

constexpr OpDef kOperators[] = {
    {"BitCast", lower_bit_cast, 1, "to"},
    {"Cast", lower_cast, 1, "round_mode saturate to"},
    {"CastLike", lower_cast_like, 2, "round_mode saturate"},
    {"Dropout", lower_dropout, 3, "is_test ratio seed"},
    {"Identity", lower_identity, 1},
};

}  // namespace

std::span<const OpDef> casts_operators() { return kOperators; }

}  // namespace om2
