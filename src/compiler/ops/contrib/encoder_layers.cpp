// The transformer layers that ONNX Runtime's optimisers write.
#include <fmt/core.h>

#include <limits>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/heads.h"
#include "compiler/ops/layers.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

[[noreturn]] void refuse(std::string_view what) {
  OpContext::unsupported(fmt::format("om2 does not implement {}", what),
                         "compile the file as it was before ONNX Runtime optimised it");
}

Value* plus(Builder& b, Value* x, Value* term) { return scale_and_shift(b, x, nullptr, term); }

Value* normalised(const OpContext& op, Value* x, Normalise::Kind kind, Value* gamma, Value* beta) {
  Builder& b = op.builder();
  Value* y = normalise(b, x, {kind, x->rank() - 1, op.number("epsilon", 1e-12F)});
  return scale_and_shift(b, y, gamma, beta);
}

void skip_normalisation(const OpContext& op, Normalise::Kind kind, Value* beta, Value* bias) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  op.require_rank(x, 2, 3);
  op.require_float(x);
  if (op.wants_output(1) || op.wants_output(2)) refuse("the outputs for training");
  Value* sum = plus(b, plus(b, widen(b, x), bias), op.input(1));
  op.set_output(cast(b, normalised(op, sum, kind, op.input(2), beta), x->type));
  op.set_output(3, cast(b, sum, x->type));
}

void lower_skip_layer_normalization(OpContext& op) {
  skip_normalisation(op, Normalise::Kind::kLayerNorm, op.optional_input(3), op.optional_input(4));
}

void lower_skip_simplified_layer_normalization(OpContext& op) {
  skip_normalisation(op, Normalise::Kind::kRmsNorm, nullptr, op.optional_input(3));
}

/// The row of `table` for each of ids [batch, position].
Value* embed(const OpContext& op, Value* table, Value* ids) {
  Builder& b = op.builder();
  op.require_rank(table, 2, 2);
  op.require_rank(ids, 2, 2);
  op.require_float(table);
  const Dim rows = table->shape[0];
  b.require(less(0, rows), message("an embedding table is empty"), "export the model again");
  return b.map(join(ids->shape, {table->shape[1]}), [&](const Index& at) {
    return widen(load_at(table, {checked_index(load(ids, {at[0], at[1]}), rows), at[2]}));
  });
}

void lower_embed_layer_normalization(OpContext& op) {
  Builder& b = op.builder();
  Value* sum = embed(op, op.input(2), op.input(0));
  const Shape tokens = op.input(0)->shape;
  Value* positions = op.has_input(8)
                         ? op.input(8)
                         : b.map({1, tokens[1]}, [](const Index& at) { return Expr(at[1]); });
  sum = plus(b, sum, embed(op, op.input(3), positions));
  if (op.has_input(1)) sum = plus(b, sum, embed(op, op.input(4), op.input(1)));
  const ElementType type = op.input(2)->type;
  op.set_output(
      cast(b, normalised(op, sum, Normalise::Kind::kLayerNorm, op.input(5), op.input(6)), type));
  op.set_output(2, cast(b, sum, type));
  if (!op.wants_output(1)) return;
  constexpr ElementType kI32 = ElementType::kI32;
  Value* mask = op.has_input(7) ? with_shape(b, op.input(7), tokens, "the mask")
                                : filled(b, tokens, integer(kI32, 0));
  Value* present = unary(b, mask, [](const Expr& e) { return cast(equal(e, 1), kI32); });
  op.set_output(1, reduce(b, Op::kAdd, present, {1}, false));
}

/// Whether each key is visible, from a mask in any of its forms: [batch, 1, query or 1, key].
Value* visible_keys(const OpContext& op, Value* mask, const Shape& scores) {
  Builder& b = op.builder();
  require_integer(mask);
  op.require_rank(mask, 1, 4);
  if (mask->rank() == 4) refuse("masks of four axes");
  const Dim& batch = scores[0];
  if (mask->rank() > 1) {
    Value* visible = unary(b, mask, [](const Expr& e) { return greater(e, 0); });
    return reshape(b, visible,
                   {mask->shape[0], 1, mask->rank() == 3 ? mask->shape[1] : 1, mask->shape.back()});
  }
  // Where each sequence ends, and perhaps then where each starts.
  const Dim size = mask->shape[0];
  b.require(either(equal(size, batch), either(equal(size, 2 * batch), equal(size, 3 * batch + 2))),
            message("a mask of ", size, " numbers does not suit a batch of ", batch),
            "give the length of each sequence");
  mask = cast(b, mask, ElementType::kI64);
  return b.map({batch, 1, 1, scores[3]}, [&](const Index& at) {
    const Expr start = branch(truth(equal(size, 2 * batch)), load(mask, {batch + at[0]}), Dim(0));
    return less_equal(start, Expr(at[3])) && greater(load(mask, {at[0]}), Expr(at[3]));
  });
}

struct Projections {
  Value* queries;
  Value* keys;
  Value* values;
};

/// Sets output 0. The first `past` keys come before the first query.
void attend(const OpContext& op, const Projections& in, Value* mask, const Dim& past) {
  Builder& b = op.builder();
  op.require_float(in.queries);
  const float scale = op.number("scale", 0);
  Value* scores = attention_scores(b, in.queries, in.keys,
                                   scale == 0 ? std::nullopt : std::optional<double>(scale));
  const Shape shape = scores->shape;
  const Expr zero = literal(scores->type, 0);
  if (mask != nullptr) {
    const Expr penalty = literal(scores->type, op.number("mask_filter_value", -10000));
    scores = plus(b, scores, unary(b, visible_keys(op, mask, shape), [&](const Expr& visible) {
                    return select(visible, zero, penalty);
                  }));
  }
  if (op.flag("unidirectional")) {
    const Expr never = literal(scores->type, std::numeric_limits<float>::lowest());
    scores = plus(b, scores, b.map(part(shape, 2), [&](const Index& at) {
      return select(truth(either(less_equal(at[1], past + at[0]), equal(shape[2], 1))), zero,
                    never);
    }));
  }
  scores = plus(b, scores, op.optional_input(5));
  Value* y = mix_values(b, normalise(b, scores, {Normalise::Kind::kSoftmax, 3}), in.values);
  op.set_output(merge_heads(b, cast(b, y, op.input(0)->type)));
}

Shape projection_widths(const OpContext& op, const Dim& total) {
  if (op.integers("qkv_hidden_sizes", {}).empty()) {
    return Shape(3, divide_evenly(op.builder(), total, 3, "columns of weights"));
  }
  return to_shape(per_axis(op, "qkv_hidden_sizes", 3, 1));
}

void lower_projected_attention(OpContext& op) {
  Builder& b = op.builder();
  if (op.flag("do_rotary")) refuse("do_rotary");
  if (op.flag("past_present_share_buffer")) refuse("past_present_share_buffer");
  Value* x = op.input(0);
  op.require_rank(x, 3, 3);
  op.require_rank(op.input(1), 2, 2);
  const Shape widths = projection_widths(op, op.input(1)->shape[1]);
  const Dim total = widths[0] + widths[1] + widths[2];
  Value* weights =
      with_shape(b, op.input(1), {op.input(1)->shape[0], total}, "the matrix of weights");
  Value* all = plus(b, matmul(b, x, weights), op.optional_input(2));
  const int64_t heads = count_attribute(op, "num_heads");
  const auto projection = [&](const Dim& start, const Dim& width) {
    return split_heads(b, slice(b, all, 2, start, width), heads);
  };
  Projections in{projection(0, widths[0]), projection(widths[0], widths[1]),
                 projection(total - widths[2], widths[2])};

  Dim past_length = 0;
  if (Value* past = op.optional_input(4)) {
    op.require_rank(past, 5, 5);
    const Shape half = part(past->shape, 1);
    past = cast(b, with_shape(b, past, join({2}, half), "past"), all->type);
    in.keys = append_to_cache(b, reshape(b, slice(b, past, 0, 0, 1), half), in.keys);
    in.values = append_to_cache(b, reshape(b, slice(b, past, 0, 1, 1), half), in.values);
    past_length = half[2];
  }
  attend(op, in, op.optional_input(3), past_length);
  if (!op.wants_output(1)) return;
  const auto stackable = [&](Value* half) { return reshape(b, half, join({1}, half->shape)); };
  op.set_output(1, cast(b, b.concat({stackable(in.keys), stackable(in.values)}, 0), x->type));
}

/// Input `position` of a MultiHeadAttention as heads, with its part of the bias. `offset` says
/// where that starts, and moves past it.
Value* biased_heads(const OpContext& op, size_t position, Dim& offset) {
  Builder& b = op.builder();
  if (!op.has_input(position) || op.input(position)->rank() == 5) refuse("packed inputs");
  Value* x = op.input(position);
  op.require_rank(x, 3, position == 0 ? 3 : 4);
  if (x->rank() == 4) return x;  // From a cache, so it has its bias already.
  if (Value* bias = op.optional_input(3)) {
    op.require_rank(bias, 1, 1);
    b.require(less_equal(offset + x->shape[2], bias->shape[0]),
              message("the bias ", bias->shape, " is too short"), "export the model again");
    x = plus(b, x, slice(b, bias, 0, offset, x->shape[2]));
    offset = offset + x->shape[2];
  }
  return split_heads(b, x, count_attribute(op, "num_heads"));
}

void lower_multi_head_attention(OpContext& op) {
  Builder& b = op.builder();
  if (op.has_input(8) || op.has_input(9)) refuse("caches that past and present share");
  if (op.wants_output(3)) refuse("the output qk");
  Dim offset = 0;
  const Projections in{biased_heads(op, 0, offset),
                       append_to_cache(b, op.optional_input(6), biased_heads(op, 1, offset)),
                       append_to_cache(b, op.optional_input(7), biased_heads(op, 2, offset))};
  attend(op, in, op.optional_input(4), op.has_input(6) ? op.input(6)->shape[2] : 0);
  op.set_output(1, in.keys);
  op.set_output(2, in.values);
}

constexpr OpDef kOperators[] = {
    {"Attention", lower_projected_attention, 7,
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
     "rotary_embedding_dim scale unidirectional",
     kMicrosoftDomain},
    {"EmbedLayerNormalization", lower_embed_layer_normalization, 9, "epsilon mask_index_type",
     kMicrosoftDomain},
    {"MultiHeadAttention", lower_multi_head_attention, 10,
     "mask_filter_value num_heads scale unidirectional", kMicrosoftDomain},
    {"SkipLayerNormalization", lower_skip_layer_normalization, 5, "epsilon", kMicrosoftDomain},
    {"SkipSimplifiedLayerNormalization", lower_skip_simplified_layer_normalization, 4, "epsilon",
     kMicrosoftDomain},
};

}  // namespace

std::span<const OpDef> encoder_layers_operators() { return kOperators; }

}  // namespace om2
