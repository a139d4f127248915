// The steps that the attention operators share. Tensors are [batch, head, position, feature].
#pragma once

#include "compiler/lower/operator.h"

namespace om2 {

/// From [batch, position, heads * feature].
Value* split_heads(Builder& b, Value* x, const Dim& heads);
Value* merge_heads(Builder& b, Value* x);

/// `x` behind `past`, which may be null.
Value* append_to_cache(Builder& b, Value* past, Value* x);

/// Queries times keys times `scale`, which defaults to 1 / sqrt(features), in their
/// arithmetic_type. Consecutive query heads share a head of keys if those have fewer.
Value* attention_scores(Builder& b, Value* queries, Value* keys, std::optional<double> scale);

/// The values, mixed as the probabilities [batch, head, query, key] say, in their arithmetic_type.
Value* mix_values(Builder& b, Value* probabilities, Value* values);

}  // namespace om2
