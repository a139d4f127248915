#include <fmt/core.h>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/layers.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rounding.h"

namespace om2 {
namespace {

using Elements = std::vector<Expr>;
constexpr ElementType kF32 = ElementType::kF32;
constexpr ElementType kI32 = ElementType::kI32;

/// A scale or zero point with one value, or one for each position on an axis, broadcast to x.
Value* along_axis(Builder& b, Value* parameter, const Value* x, size_t axis) {
  if (product(parameter->shape) == 1) parameter = reshape(b, parameter, {});
  if (parameter->rank() == 1) parameter = aligned_at(b, parameter, x, axis);
  return broadcast_to(b, parameter, x->shape);
}

/// The scale or zero point of each element of x, in a QuantizeLinear or DequantizeLinear.
Value* per_element(const OpContext& op, Value* parameter, const Value* x) {
  Builder& b = op.builder();
  const bool blocked = op.integer("block_size", 0) != 0;
  if (product(parameter->shape) == 1) return along_axis(b, parameter, x, 0);
  const size_t axis = x->rank() == 1 ? 0 : op.axis(op.integer("axis", 1), x->rank());
  if (!blocked) {
    op.require_rank(parameter, 1, 1);
    return along_axis(b, parameter, x, axis);
  }
  const int64_t size = count_attribute(op, "block_size");
  parameter = with_shape(b, parameter, with(x->shape, axis, ceil_div(x->shape[axis], size)),
                         "a scale or zero point");
  return b.map(x->shape, [&](const Index& at) {
    return load(parameter, with(at, axis, floor_div(at[axis], size)));
  });
}

/// Null gives zero.
Value* or_zero(Builder& b, Value* zero_point) {
  return zero_point != nullptr ? zero_point : scalar(b, integer(kI32, 0));
}

Expr to_integer_code(const Expr& steps, const Expr& zero_point, ElementType type) {
  return round_into(apply(Op::kRound, {steps}) + cast(zero_point, steps.type()), type);
}

void lower_quantize_linear(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  Value* scale = op.input(1);
  Value* zero_point = op.optional_input(2);
  const auto type_or = [&](std::string_view name, ElementType otherwise) {
    return op.integer(name, 0) == 0 ? otherwise : op.element_type(name, otherwise);
  };
  const ElementType type =
      type_or("output_dtype", zero_point ? zero_point->type : ElementType::kU8);
  if (zero_point != nullptr && zero_point->type != type) {
    OpContext::invalid("output_dtype is not the type of the zero point");
  }
  const bool divides = is_float(scale->type) && bits_of(scale->type) >= 16;
  const ElementType precision = type_or("precision", divides ? scale->type : kF32);
  if (!is_float(precision)) OpContext::invalid("precision is not a float type");
  const std::vector operands{x, per_element(op, scale, x),
                             per_element(op, or_zero(b, zero_point), x)};
  op.set_output(elementwise(b, operands, [&](const Elements& e) {
    const Expr steps = widen(cast(e[0], precision) / cast(e[1], precision));
    if (is_integer(type)) return to_integer_code(steps, e[2], type);
    const Expr shifted = zero_point == nullptr ? steps : steps + cast(e[2], steps.type());
    return cast_saturating(op, shifted, type);
  }));
}

void lower_dequantize_linear(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  Value* scale = op.input(1);
  const ElementType type =
      op.integer("output_dtype", 0) == 0 ? scale->type : op.element_type("output_dtype", kF32);
  Value* zero_point = or_zero(b, op.optional_input(2));
  const std::vector operands{x, per_element(op, scale, x), per_element(op, zero_point, x)};
  op.set_output(elementwise(b, operands, [&](const Elements& e) {
    const Expr steps = op.has_input(2) ? cast(e[0], kF32) - cast(e[2], kF32) : cast(e[0], kF32);
    return cast(steps * cast(e[1], kF32), type);
  }));
}

void lower_dynamic_quantize_linear(OpContext& op) {
  Builder& b = op.builder();
  op.require_float(op.input(0));
  Value* x = cast(b, op.input(0), kF32);
  const auto bound = [&](Op which) {
    return unary(b, reduce(b, which, x, first_axes(x->rank()), false),
                 [&](const Expr& e) { return binary(which, e, 0); });
  };
  Value* lowest = bound(Op::kMin);
  Value* scale = elementwise(b, {lowest, bound(Op::kMax)}, [](const Elements& e) {
    return select(equal(e[0], e[1]), literal(kF32, 1), (e[1] - e[0]) / 255);
  });
  Value* zero_point = elementwise(b, {lowest, scale}, [](const Elements& e) {
    return round_into(-e[0] / e[1], ElementType::kU8);
  });
  op.set_output(elementwise(b, {x, scale, zero_point}, [](const Elements& e) {
    return to_integer_code(e[0] / e[1], e[2], ElementType::kU8);
  }));
  op.set_output(1, scale);
  op.set_output(2, zero_point);
}

/// An input minus its zero point, which may vary along `axis`: as int32, or float32 for floats.
Value* centred(const OpContext& op, size_t input, size_t zero_point, size_t axis) {
  Builder& b = op.builder();
  Value* x = cast(b, op.input(input), is_float(op.input(input)->type) ? kF32 : kI32);
  if (!op.has_input(zero_point)) return x;
  return elementwise(b, Op::kSub, x,
                     along_axis(b, cast(b, op.input(zero_point), x->type), x, axis));
}

/// The axis `back` places from the end of a matrix, or the only one.
size_t matrix_axis(const Value* x, size_t back) { return x->rank() < back ? 0 : x->rank() - back; }

Value* centred_product(const OpContext& op, size_t a, size_t a_zero, size_t b, size_t b_zero) {
  Value* left = centred(op, a, a_zero, matrix_axis(op.input(a), 2));
  Value* right = centred(op, b, b_zero, matrix_axis(op.input(b), 1));
  if (is_float(left->type)) right = cast(op.builder(), right, left->type);
  return matmul(op.builder(), cast(op.builder(), left, right->type), right);
}

Value* centred_convolution(const OpContext& op, size_t x, size_t x_zero, size_t w, size_t w_zero) {
  Value* input = centred(op, x, x_zero, 1);
  return convolve(op, input, centred(op, w, w_zero, 0));
}

/// The output of a QLinear operator, whose inputs' scales may vary along the given axes of `sums`.
void requantise(const OpContext& op, Value* sums, size_t first_axis, size_t second_axis) {
  Builder& b = op.builder();
  const auto parameter = [&](size_t position, size_t axis) {
    return along_axis(b, cast(b, op.input(position), kF32), sums, axis);
  };
  const std::vector operands{sums, parameter(1, first_axis), parameter(4, second_axis),
                             parameter(6, first_axis), parameter(7, first_axis)};
  const ElementType type = op.input(7)->type;
  op.set_output(elementwise(b, operands, [&](const Elements& e) {
    const Expr steps = cast(e[0], kF32) * (e[1] * e[2] / e[3]);
    return is_integer(type) ? to_integer_code(steps, e[4], type)
                            : cast_saturating(op, steps + e[4], type);
  }));
}

void lower_matmul_integer(OpContext& op) { op.set_output(centred_product(op, 0, 2, 1, 3)); }

void lower_conv_integer(OpContext& op) { op.set_output(centred_convolution(op, 0, 2, 1, 3)); }

void lower_qlinear_matmul(OpContext& op) {
  Value* sums = centred_product(op, 0, 2, 3, 5);
  requantise(op, sums, matrix_axis(sums, op.input(3)->rank() == 1 ? 1 : 2), matrix_axis(sums, 1));
}

void lower_qlinear_conv(OpContext& op) {
  Value* sums = centred_convolution(op, 0, 2, 3, 5);
  requantise(op, add_channel_bias(op.builder(), sums, op.optional_input(8)), 1, 1);
}

constexpr OpDef kOperators[] = {
    {"ConvInteger", lower_conv_integer, 4, kConvAttributes},
    {"DequantizeLinear", lower_dequantize_linear, 3, "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", lower_dynamic_quantize_linear, 1},
    {"MatMulInteger", lower_matmul_integer, 4},
    {"QLinearConv", lower_qlinear_conv, 9, kConvAttributes},
    {"QLinearMatMul", lower_qlinear_matmul, 8},
    {"QuantizeLinear", lower_quantize_linear, 3, "axis block_size output_dtype precision saturate"},
};

}  // namespace

std::span<const OpDef> linear_quantisation_operators() { return kOperators; }

}  // namespace om2
