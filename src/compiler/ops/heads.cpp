#include "compiler/ops/heads.h"

#include "compiler/lower/tensor.h"
#include "compiler/ops/layers.h"

namespace om2 {
namespace {

Value* repeat_heads(Builder& b, Value* x, const Dim& heads) {
  if (x->shape[1] == heads) return x;
  const Dim sharers = divide_evenly(b, heads, x->shape[1], "query heads");
  return b.map({x->shape[0], heads, x->shape[2], x->shape[3]}, [&](const Index& at) {
    return load(x, {at[0], floor_div(at[1], sharers), at[2], at[3]});
  });
}

}  // namespace

Value* split_heads(Builder& b, Value* x, const Dim& heads) {
  const Dim width = divide_evenly(b, x->shape[2], heads, "features");
  return b.map({x->shape[0], heads, x->shape[1], width}, [&](const Index& at) {
    return load(x, {at[0], at[2], at[1] * width + at[3]});
  });
}

Value* merge_heads(Builder& b, Value* x) {
  const Shape shape{x->shape[0], x->shape[2], x->shape[1] * x->shape[3]};
  return reshape(b, transpose(b, x, {0, 2, 1, 3}), shape);
}

Value* append_to_cache(Builder& b, Value* past, Value* x) {
  if (past == nullptr) return x;
  if (past->rank() != 4) OpContext::invalid("a past state must have 4 axes");
  return b.concat({past, x}, 2);
}

Value* attention_scores(Builder& b, Value* queries, Value* keys, std::optional<double> scale) {
  const Dim features = queries->shape[3];
  keys =
      with_shape(b, keys, {queries->shape[0], keys->shape[1], keys->shape[2], features}, "the key");
  keys = transpose(b, repeat_heads(b, keys, queries->shape[1]), {0, 1, 3, 2});
  return unary(b, matmul(b, queries, keys), [&](const Expr& score) {
    if (scale) return score * *scale;
    return score * (1.0 / apply(Op::kSqrt, {as_type(features, score.type())}));
  });
}

Value* mix_values(Builder& b, Value* probabilities, Value* values) {
  const Shape& scores = probabilities->shape;
  values = with_shape(b, values, {scores[0], values->shape[1], scores[3], values->shape[3]},
                      "the value");
  values = widen(b, repeat_heads(b, values, scores[1]));
  return matmul(b, cast(b, probabilities, values->type), values);
}

}  // namespace om2
