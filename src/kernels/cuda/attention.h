// softmax(score(Q K)) V in one pass, in float32, for operands of any float type and any shape. Keys
// come in chunks. Each row keeps its largest score so far, and rescales what it has summed when a
// later chunk brings a larger one.
#pragma once

#include "kernels/cuda/call.h"
#include "kernels/cuda/elements.h"
#include "kernels/cuda/math.h"

namespace om2::kernels {

constexpr int kAttentionThreads = 128;

/// One query, key or value in each row.
template <class Tag>
struct Matrix {
  const void* base;
  i64 offset, row_stride, column_stride;

  OM2_INLINE i64 position(i64 row, i64 column) const {
    return offset + row * row_stride + column * column_stride;
  }
  OM2_INLINE float operator()(i64 row, i64 column) const {
    return Tag::read(base, position(row, column));
  }
};

///   q_of(batch), k_of(batch), v_of(batch)  give a Matrix
///   score(batch, row, key, product)        gives what the softmax takes
///   sink(batch, row, column, value)        takes the results
template <bool kMaskedRowsAreZero, class QOf, class KOf, class VOf, class Score, class Sink>
struct Attention {
  i64 batches, m, t, depth, value_depth;
  QOf q_of;
  KOf k_of;
  VOf v_of;
  Score score;
  Sink sink;

  /// While every score is -inf, the weights must be zero and not NaN.
  OM2_INLINE static float shift_for(float peak) { return peak == -kInfinity ? 0 : peak; }

  OM2_INLINE void deliver(i64 batch, i64 row, i64 column, float sum, float inverse_total) const {
    const bool is_zero = t == 0 || (kMaskedRowsAreZero && !(inverse_total < kInfinity));
    sink(batch, row, column, is_zero ? 0 : sum * inverse_total);
  }
};

template <bool kMaskedRowsAreZero, class... Functions>
OM2_INLINE auto attention(i64 batches, i64 m, i64 t, i64 depth, i64 value_depth,
                          Functions... functions) {
  return Attention<kMaskedRowsAreZero, Functions...>{batches, m,           t,
                                                     depth,   value_depth, functions...};
}

/// A block's work on kRows queries and kColumns columns of their results.
template <int kRows, int kColumns, class Problem>
class RowAttention {
 public:
  OM2_INLINE RowAttention(const Problem& problem, i64 batch, i64 first_row, i64 first_column)
      : p_(problem),
        batch_(batch),
        first_row_(first_row),
        column_(first_column + thread_in_block() % kColumns) {}

  OM2_INLINE void run() {
    OM2_BLOCK_SHARED Shared shared;
    if (thread_in_block() < kRows) shared.rows[thread_in_block()] = {-kInfinity, 0, 0};
    for (i64 first_key = 0; first_key < p_.t; first_key += kChunk) {
      score_chunk(first_key, shared);
      meet_block();
      weigh_chunk(shared);
      meet_block();
      add_values(first_key, shared);
      meet_block();
    }
    deliver(shared);
  }

 private:
  static constexpr int kChunk = kAttentionThreads;   // A key for each thread.
  static constexpr int kShares = kChunk / kColumns;  // Threads that work on one column.

  struct Row {
    float peak, total, decay;
  };
  struct Shared {
    float weights[kRows][kChunk];
    Row rows[kRows];
  };

  /// Those past the end repeat the last.
  OM2_INLINE i64 row_at(int r) const { return lesser(first_row_ + r, p_.m - 1); }

  OM2_INLINE void score_chunk(i64 first_key, Shared& shared) const {
    const auto q = p_.q_of(batch_);
    const auto k = p_.k_of(batch_);
    const i64 own = first_key + thread_in_block();
    const i64 key = lesser(own, p_.t - 1);
    float products[kRows] = {};
    for_steps<16>(0, p_.depth, 1, [&](i64 d) {
      const float element = k(key, d);
      OM2_UNROLL
      for (int r = 0; r < kRows; ++r) {
        products[r] = __builtin_fmaf(q(row_at(r), d), element, products[r]);
      }
    });
    OM2_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const float score = p_.score(batch_, row_at(r), key, products[r]);
      shared.weights[r][thread_in_block()] = own == key ? score : -kInfinity;
    }
  }

  /// A warp for each row turns its scores into weights.
  OM2_INLINE static void weigh_chunk(Shared& shared) {
    const int lane = thread_in_block() % kWarp;
    for (int r = thread_in_block() / kWarp; r < kRows; r += kAttentionThreads / kWarp) {
      float* weights = shared.weights[r];
      const Row before = shared.rows[r];
      float peak = before.peak;
      for (int j = lane; j < kChunk; j += kWarp) peak = higher(peak, weights[j]);
      peak = group_peak<kWarp>(peak);
      const float shift = Problem::shift_for(peak);
      float total = 0;
      for (int j = lane; j < kChunk; j += kWarp) total += weights[j] = exp(weights[j] - shift);
      total = group_sum<kWarp>(total);
      const float decay = exp(before.peak - shift);
      if (lane == 0) shared.rows[r] = {peak, before.total * decay + total, decay};
    }
  }

  OM2_INLINE void add_values(i64 first_key, const Shared& shared) {
    const auto v = p_.v_of(batch_);
    const i64 column = lesser(column_, p_.value_depth - 1);
    OM2_UNROLL
    for (int r = 0; r < kRows; ++r) sums_[r] *= shared.rows[r].decay;
    const i64 keys = lesser(kChunk, p_.t - first_key);
    for_steps<16>(thread_in_block() / kColumns, keys, kShares, [&](i64 j) {
      const float element = v(first_key + j, column);
      OM2_UNROLL
      for (int r = 0; r < kRows; ++r) {
        sums_[r] = __builtin_fmaf(shared.weights[r][j], element, sums_[r]);
      }
    });
  }

  OM2_INLINE void deliver(Shared& shared) const {
    OM2_UNROLL
    for (int r = 0; r < kRows; ++r) shared.weights[r][thread_in_block()] = sums_[r];
    meet_block();
    if (thread_in_block() < kColumns && column_ < p_.value_depth) {
      for (int r = 0; r < kRows && first_row_ + r < p_.m; ++r) {
        float sum = 0;
        for (int j = thread_in_block(); j < kChunk; j += kColumns) sum += shared.weights[r][j];
        p_.deliver(batch_, first_row_ + r, column_, sum, 1 / shared.rows[r].total);
      }
    }
    meet_block();
  }

  /// A loop that is unrolled by kUnrolled, so that several loads are under way at once.
  template <int kUnrolled>
  OM2_INLINE static void for_steps(i64 at, i64 end, i64 step, auto work) {
    for (; at + (kUnrolled - 1) * step < end; at += kUnrolled * step) {
      OM2_UNROLL
      for (int i = 0; i < kUnrolled; ++i) work(at + i * step);
    }
    if constexpr (kUnrolled > 1) for_steps<kUnrolled / 4>(at, end, step, work);
  }

  const Problem& p_;
  i64 batch_, first_row_, column_;
  float sums_[kRows] = {};
};

template <int kRows, int kColumns, class Problem>
OM2_INLINE void attend_by_rows(const Problem& problem) {
  const i64 strips = ceil_div(problem.value_depth, kColumns);
  const i64 groups = ceil_div(problem.m, kRows);
  for_items<kAttentionThreads, kAttentionThreads>(problem.batches * groups * strips, [&](i64 item) {
    const i64 group = quotient(item, strips);
    const i64 batch = quotient(group, groups);
    RowAttention<kRows, kColumns, Problem>(problem, batch, (group - batch * groups) * kRows,
                                           (item - group * strips) * kColumns)
        .run();
  });
}

}  // namespace om2::kernels
