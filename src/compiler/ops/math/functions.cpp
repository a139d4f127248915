// Functions of one element: the mathematical ones, and activations.
#include <cmath>
#include <numbers>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

using Function = std::function<Expr(const Expr&)>;

template <Op kOp>
void lower_unary(OpContext& op) {
  op.set_output(unary(op.builder(), op.input(0), [](const Expr& x) { return apply(kOp, {x}); }));
}

template <Op kOp>
void lower_real(OpContext& op) {
  op.require_float(op.input(0));
  lower_unary<kOp>(op);
}

/// Rounds once, at the end. Integers, which a few of these operators take, go through float64.
void compute(const OpContext& op, const Function& function) {
  const ElementType type = op.input(0)->type;
  const ElementType wide = is_float(type) ? arithmetic_type(type) : ElementType::kF64;
  op.set_output(unary(op.builder(), op.input(0),
                      [&](const Expr& x) { return cast(function(cast(x, wide)), type); }));
}

template <Expr (*kFunction)(const Expr&)>
void lower_formula(OpContext& op) {
  compute(op, kFunction);
}

Expr reciprocal(const Expr& x) { return 1 / x; }

Expr error_function(const Expr& x) { return apply(Op::kErf, {x}); }

Expr softplus(const Expr& x) {
  return max(x, 0) + apply(Op::kLog1p, {apply(Op::kExp, {-apply(Op::kAbs, {x})})});
}

Expr softsign(const Expr& x) { return x / (apply(Op::kAbs, {x}) + 1); }

Expr mish(const Expr& x) { return x * apply(Op::kTanh, {softplus(x)}); }

Expr hard_sigmoid(const Expr& x, double alpha, double beta) {
  return min(max(x * alpha + beta, 0), 1);
}

Expr hard_swish(const Expr& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }

Expr elu(const Expr& x, double alpha) {
  return select(less(x, 0), apply(Op::kExpm1, {x}) * alpha, x);
}

Expr exact_gelu(const Expr& x) { return apply(Op::kGelu, {x}); }

/// (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel.
Expr tanh_gelu(const Expr& x) {
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * apply(Op::kSigmoid, {x * (x * x * (kScale * 0.044715) + kScale)});
}

Function gelu_of(const OpContext& op) {
  return choice(op, "approximate", "none", {"none", "tanh"}) == "tanh" ? tanh_gelu : exact_gelu;
}

Function swish_of(const OpContext& op) {
  return [alpha = op.number("alpha", 1)](const Expr& x) {
    return x * apply(Op::kSigmoid, {x * alpha});
  };
}

template <Function (*kActivation)(const OpContext&)>
void lower_activation(OpContext& op) {
  compute(op, kActivation(op));
}

template <Function (*kActivation)(const OpContext&)>
void lower_gated(OpContext& op) {
  Builder& b = op.builder();
  Value* gate = op.input(0);
  Value* linear = op.input(1);
  op.require_float(gate);
  require_same_shape(b, gate->shape, linear->shape, "the shapes of its inputs");
  const Function activation = kActivation(op);
  op.set_output(b.map(gate->shape, [&](const Index& at) {
    return cast(activation(widen(load(gate, at))) * widen(load(linear, at)), gate->type);
  }));
}

void lower_relu(OpContext& op) {
  op.set_output(unary(op.builder(), op.input(0), [](const Expr& x) { return max(x, 0); }));
}

void lower_leaky_relu(OpContext& op) {
  const float alpha = op.number("alpha", 0.01F);
  compute(op, [&](const Expr& x) { return select(less(x, 0), x * alpha, x); });
}

void lower_prelu(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  Value* slope = op.input(1);
  // Before opset 7 a vector holds a slope for each channel.
  if (op.opset() < 7 && slope->rank() == 1 && x->rank() > 2) {
    slope = reshape(b, slope, join(slope->shape, Shape(x->rank() - 2, 1)));
  }
  op.set_output(elementwise(b, {x, slope}, [](const std::vector<Expr>& in) {
    return select(less(in[0], 0), in[0] * in[1], in[0]);
  }));
}

void lower_thresholded_relu(OpContext& op) {
  const float alpha = op.number("alpha", 1);
  compute(op, [&](const Expr& x) { return select(greater(x, alpha), x, literal(x.type(), 0)); });
}

void lower_elu(OpContext& op) {
  compute(op, [&](const Expr& x) { return elu(x, op.number("alpha", 1)); });
}

void lower_selu(OpContext& op) {
  const float alpha = op.number("alpha", op.opset() < 6 ? 1.6732F : 1.67326319F);
  const float gamma = op.number("gamma", op.opset() < 6 ? 1.0507F : 1.05070102F);
  compute(op, [&](const Expr& x) { return elu(x, alpha) * gamma; });
}

void lower_celu(OpContext& op) {
  const float alpha = op.number("alpha", 1);
  compute(op, [&](const Expr& x) {
    return select(less(x, 0), apply(Op::kExpm1, {x / alpha}) * alpha, x);
  });
}

void lower_hard_sigmoid(OpContext& op) {
  compute(op, [&](const Expr& x) {
    return hard_sigmoid(x, op.number("alpha", 0.2F), op.number("beta", 0.5F));
  });
}

void lower_shrink(OpContext& op) {
  const float bias = op.number("bias", 0);
  const float threshold = op.number("lambd", 0.5F);
  compute(op, [&](const Expr& x) {
    return select(less(x, -threshold), x + bias,
                  select(greater(x, threshold), x - bias, literal(x.type(), 0)));
  });
}

void lower_is_inf(OpContext& op) {
  op.require_float(op.input(0));
  op.set_output(unary(op.builder(), op.input(0), [&](const Expr& x) {
    const auto detect = [&](std::string_view attribute, double infinity) {
      return op.flag(attribute, true) ? equal(widen(x), infinity) : truth(0);
    };
    return detect("detect_negative", -HUGE_VAL) || detect("detect_positive", HUGE_VAL);
  }));
}

void lower_not(OpContext& op) {
  if (is_float(op.input(0)->type)) op.invalid("its input holds floats, not integers or bools");
  lower_unary<Op::kBitNot>(op);
}

constexpr OpDef kOperators[] = {
    {"Abs", lower_unary<Op::kAbs>, 1},
    {"Acos", lower_real<Op::kAcos>, 1},
    {"Acosh", lower_real<Op::kAcosh>, 1},
    {"Asin", lower_real<Op::kAsin>, 1},
    {"Asinh", lower_real<Op::kAsinh>, 1},
    {"Atan", lower_real<Op::kAtan>, 1},
    {"Atanh", lower_real<Op::kAtanh>, 1},
    {"BitwiseNot", lower_not, 1},
    {"Ceil", lower_real<Op::kCeil>, 1},
    {"Celu", lower_celu, 1, "alpha"},
    {"Cos", lower_real<Op::kCos>, 1},
    {"Cosh", lower_real<Op::kCosh>, 1},
    {"Elu", lower_elu, 1, "alpha"},
    {"Erf", lower_formula<error_function>, 1},
    {"Exp", lower_real<Op::kExp>, 1},
    {"Expm1", lower_real<Op::kExpm1>, 1},
    {"Floor", lower_real<Op::kFloor>, 1},
    {"GeGLU", lower_gated<gelu_of>, 2, "approximate"},
    {"Gelu", lower_activation<gelu_of>, 1, "approximate"},
    {"HardSigmoid", lower_hard_sigmoid, 1, "alpha beta"},
    {"HardSwish", lower_formula<hard_swish>, 1},
    {"IsInf", lower_is_inf, 1, "detect_negative detect_positive"},
    {"IsNaN", lower_real<Op::kIsNan>, 1},
    {"LeakyRelu", lower_leaky_relu, 1, "alpha"},
    {"Log", lower_real<Op::kLog>, 1},
    {"Log1p", lower_real<Op::kLog1p>, 1},
    {"Mish", lower_formula<mish>, 1},
    {"Neg", lower_unary<Op::kNeg>, 1},
    {"Not", lower_not, 1},
    {"PRelu", lower_prelu, 2},
    {"Reciprocal", lower_formula<reciprocal>, 1},
    {"Relu", lower_relu, 1},
    {"Round", lower_real<Op::kRound>, 1},
    {"Selu", lower_selu, 1, "alpha gamma"},
    {"Shrink", lower_shrink, 1, "bias lambd"},
    {"Sigmoid", lower_real<Op::kSigmoid>, 1},
    {"Sign", lower_unary<Op::kSign>, 1},
    {"Sin", lower_real<Op::kSin>, 1},
    {"Sinh", lower_real<Op::kSinh>, 1},
    {"Softplus", lower_formula<softplus>, 1},
    {"Softsign", lower_formula<softsign>, 1},
    {"Sqrt", lower_real<Op::kSqrt>, 1},
    {"SwiGLU", lower_gated<swish_of>, 2, "alpha"},
    {"Swish", lower_activation<swish_of>, 1, "alpha"},
    {"Tan", lower_real<Op::kTan>, 1},
    {"Tanh", lower_real<Op::kTanh>, 1},
    {"ThresholdedRelu", lower_thresholded_relu, 1, "alpha"},
};

}  // namespace

std::span<const OpDef> functions_operators() { return kOperators; }

}  // namespace om2
