#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/layers.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

void lower_causal_conv_with_state(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  Value* weights = op.input(1);
  op.require_float(x);
  op.require_rank(x, 3, 3);
  op.require_rank(weights, 3, 3);
  const Dim length = x->shape[2];
  const Dim taps = weights->shape[2];
  b.require(less(0, taps), message("the kernel is empty"), "give it at least one element");
  const int64_t dilation = count_attribute(op, "dilation", 1);
  const Dim history = max(taps - 1, 0) * dilation;
  const Shape state{x->shape[0], x->shape[1], history};
  Value* past = op.has_input(3) ? with_shape(b, op.input(3), state, "past_state")
                                : filled(b, state, literal(x->type, 0));
  Value* signal = b.concat({past, x}, 2);
  op.set_output(1, slice(b, signal, 2, length, history));

  const int64_t channels = op.fixed(weights->shape[0], "the number of channels");
  const Slide slide{
      .input = history + length, .taps = taps, .dilation = dilation, .output = length};
  Value* y = channels == 0
                 ? x
                 : convolve(b, signal, with_shape(b, weights, {channels, 1, taps}, "the weight"),
                            channels, {slide});
  const std::string activation = choice(op, "activation", "none", {"none", "silu", "swish"});
  op.set_output(unary(b, add_channel_bias(b, y, op.optional_input(2)), [&](const Expr& z) {
    return cast(activation == "none" ? z : z * apply(Op::kSigmoid, {z}), x->type);
  }));
}

void lower_grouped_matmul(OpContext& op) {
  Builder& b = op.builder();
  Value* input = op.input(0);
  Value* weights = op.input(1);
  Value* choices = op.input(2);
  op.require_float(input);
  op.require_rank(input, 2, 2);
  op.require_rank(weights, 3, 3);
  op.require_rank(choices, 2, 2);
  if (op.flag("transB")) weights = transpose(b, weights, {0, 2, 1});
  const Dim groups = weights->shape[0];
  const Shape shape{input->shape[0], choices->shape[1], weights->shape[2]};
  Value* x = widen(b, with_shape(b, input, {shape[0], weights->shape[1]}, "the input"));
  b.require(either(less(0, groups), equal(product(shape), 0)), message("there are no groups"),
            "give at least one matrix of weights");
  choices = unary(b, with_shape(b, choices, part(shape, 0, 2), "group_indices"),
                  [&](const Expr& choice) { return checked_index(choice, groups); });
  const auto group = [&](const Index& at) { return load(choices, {at[0], at[1]}); };
  Value* y = b.reduce(Op::kAdd, shape, {x->shape[1]}, [&](const Index& at, const Index& k) {
    return load(x, {at[0], k[0]}) * widen(load_at(weights, {group(at), k[0], at[2]}));
  });
  if (op.has_input(3)) {
    Value* bias = with_shape(b, op.input(3), {groups, shape[2]}, "the bias");
    y = b.map(shape, [&](const Index& at) {
      return load(y, at) + widen(load_at(bias, {group(at), at[2]}));
    });
  }
  op.set_output(cast(b, y, input->type));
}

constexpr OpDef kOperators[] = {
    {"CausalConvWithState", lower_causal_conv_with_state, 4, "activation dilation"},
    {"GroupedMatMul", lower_grouped_matmul, 4, "transB"},
};

}  // namespace

std::span<const OpDef> decoder_layers_operators() { return kOperators; }

}  // namespace om2
