// LinearAttention: for each head, a [key width, value width] state that every token updates.
#include <fmt/core.h>

#include <cmath>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/control.h"

namespace om2 {
namespace {

enum : uint8_t { kQuery, kKey, kValue, kPastState, kDecay, kBeta };
constexpr ElementType kFloat = ElementType::kF32;

struct Heads {
  int64_t query;
  int64_t key;
  int64_t state;
  int64_t output;
};

Heads read_heads(const OpContext& op) {
  const int64_t query = op.required<int64_t>("q_num_heads");
  const int64_t key = op.required<int64_t>("kv_num_heads");
  const int64_t value = op.integer("v_num_heads", 0);
  const bool valid = query > 0 && key > 0 && value >= 0 &&
                     (value == 0 ? query % key == 0 : query == key && value % key == 0);
  if (!valid) OpContext::invalid("its numbers of heads do not go into each other");
  return value == 0 ? Heads{query, key, key, query} : Heads{query, key, value, value};
}

void check_rule(const OpContext& op) {
  const std::string rule = op.text("update_rule", "gated_delta");
  const bool gated = op.has_input(kDecay);
  const bool delta = op.has_input(kBeta);
  if (rule != (gated ? (delta ? "gated_delta" : "gated") : (delta ? "delta" : "linear"))) {
    OpContext::invalid(fmt::format("the update rule '{}' does not fit its inputs", rule),
                       "give decay to the gated rules only, and beta to the delta rules only");
  }
}

int64_t width_of(const OpContext& op, size_t input) {
  op.require_rank(op.input(input), 3, 3);
  return op.fixed(op.input(input)->shape[2], "the last axis of its inputs");
}

/// An input [batch, tokens, own_heads * width] as float32 [tokens, batch, heads, width], in which
/// neighbouring heads share one of its own.
Value* unpack(const OpContext& op, size_t input, int64_t own_heads, int64_t heads,
              const Dim& width) {
  Builder& b = op.builder();
  Value* x = op.input(input);
  op.require_rank(x, 3, 3);
  op.require_float(x);
  const Shape shape = join(part(op.input(kQuery)->shape, 0, 2), {own_heads * width});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    b.require_equal(x->shape[axis], shape[axis],
                    message("an input has the shape ", x->shape, ", but needs ", shape),
                    "check the numbers of heads");
  }
  return b.map({shape[1], shape[0], heads, width}, [&](const Index& at) {
    const Dim column = floor_div(at[2], heads / own_heads) * width + at[3];
    return cast(load(x, {at[1], at[0], column}), kFloat);
  });
}

/// Each head's vector for a token times its state: [batch, heads, value width].
Value* read_state(Builder& b, Value* vectors, const Dim& token, Value* state) {
  const Dim& heads = vectors->shape[2];
  const Dim sharing = floor_div(heads, state->shape[1]);
  return b.reduce(Op::kAdd, {state->shape[0], heads, state->shape[3]}, {state->shape[2]},
                  [&](const Index& at, const Index& over) {
                    return load(vectors, {token, at[0], at[1], over[0]}) *
                           load(state, {at[0], floor_div(at[1], sharing), over[0], at[2]});
                  });
}

Value* initial_state(const OpContext& op, const Shape& shape) {
  Builder& b = op.builder();
  Value* past = op.optional_input(kPastState);
  if (past == nullptr) return filled(b, shape, literal(kFloat, 0));
  op.require_rank(past, 4, 4);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    b.require_equal(past->shape[axis], shape[axis],
                    message("the past state has the shape ", past->shape, ", but needs ", shape),
                    "check the numbers of heads");
  }
  return b.map(shape, [&](const Index& at) { return cast(load(past, at), kFloat); });
}

void lower_linear_attention(OpContext& op) {
  Builder& b = op.builder();
  check_rule(op);
  const Heads heads = read_heads(op);
  const int64_t key_width = width_of(op, kQuery) / heads.query;
  const int64_t value_width = width_of(op, kValue) / heads.state;
  if (key_width == 0 || value_width == 0) OpContext::invalid("its heads have no width");
  Value* query = unpack(op, kQuery, heads.query, heads.output, key_width);
  Value* key = unpack(op, kKey, heads.key, heads.state, key_width);
  Value* value = unpack(op, kValue, heads.state, heads.state, value_width);
  Value* decay = nullptr;
  if (op.has_input(kDecay)) {
    const int64_t width = width_of(op, kDecay) == heads.state ? 1 : key_width;
    decay = unary(b, unpack(op, kDecay, heads.state, heads.state, width),
                  [](const Expr& x) { return apply(Op::kExp, {x}); });
    decay = broadcast_to(b, decay, key->shape);
  }
  Value* beta = op.has_input(kBeta)
                    ? unpack(op, kBeta, width_of(op, kBeta) == 1 ? 1 : heads.state, heads.state, 1)
                    : nullptr;
  const ElementType state_type = op.input(op.has_input(kPastState) ? kPastState : kQuery)->type;

  const auto step = [&](const Dim& token, const std::vector<Datum>& carried) {
    Value* kept = b.map(carried[0].tensor()->shape, [&](const Index& at) {
      const Expr old = load(carried[0].tensor(), at);
      return decay != nullptr ? old * load(decay, {token, at[0], at[1], at[2]}) : old;
    });
    Value* update = element_along(b, value, 0, token);
    if (beta != nullptr) {
      update = elementwise(b, Op::kSub, update, read_state(b, key, token, kept));
      update = elementwise(b, Op::kMul, update, element_along(b, beta, 0, token));
    }
    Value* state = b.map(kept->shape, [&](const Index& at) {
      return load(kept, at) +
             load(key, {token, at[0], at[1], at[2]}) * load(update, {at[0], at[1], at[3]});
    });
    LoopResults results{{{state}}, {read_state(b, query, token, state)}};
    if (op.wants_output(2)) results.stacked.push_back(cast(b, state, state_type));
    return results;
  };
  const Dim tokens = query->shape[0];
  const Dim batch = query->shape[1];
  Value* initial = initial_state(op, {batch, heads.state, key_width, value_width});
  const LoopResults results = repeat(b, tokens, 1, {{initial}}, step);

  const float given_scale = op.number("scale", 0);
  const double scale =
      given_scale != 0 ? given_scale : 1 / std::sqrt(static_cast<double>(key_width));
  Value* output = unary(b, move_axis(b, results.stacked[0], 0, 1),
                        [&](const Expr& x) { return cast(x * scale, op.input(kQuery)->type); });
  op.set_output(0, reshape(b, output, {batch, tokens, heads.output * value_width}));
  op.set_output(1, cast(b, results.carried[0].tensor(), state_type));
  if (op.wants_output(2)) op.set_output(2, move_axis(b, results.stacked[1], 0, 1));
}

constexpr OpDef kOperators[] = {
    {"LinearAttention", lower_linear_attention, 6,
     "chunk_size kv_num_heads q_num_heads v_num_heads scale update_rule"},
};

}  // namespace

std::span<const OpDef> linear_attention_operators() { return kOperators; }

}  // namespace om2
