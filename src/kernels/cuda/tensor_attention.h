// The attention of attention.h on tensor cores, for depths that are multiples of 8, up to 128.
// Queries, keys, values and weights are rounded to the 16-bit type; sums are float32.
#pragma once

#include "kernels/cuda/attention.h"

namespace om2::kernels {

constexpr int kAttentionTile = 64;  // Of queries, 16 for each warp, and of keys.

/// A block's work on one tile of queries. In the fragments of multiply_tiles, lane l has rows l / 4
/// and l / 4 + 8, called its halves here, and of each 8 columns numbers 2 (l % 4) and the next.
template <class Narrow, int kDepth, int kValueDepth, class Problem>
class TileAttention {
 public:
  OM2_INLINE TileAttention(const Problem& problem, i64 batch, i64 first_row)
      : p_(problem), batch_(batch), first_row_(first_row) {}

  OM2_INLINE void run() {
    OM2_BLOCK_SHARED Tile<kDepth> keys;
    OM2_BLOCK_SHARED Tile<kValueDepth> values;
    fill(keys, p_.q_of(batch_), first_row_, p_.m);
    meet_block();
    OM2_UNROLL
    for (int step = 0; step < Tile<kDepth>::kSteps; ++step) {
      load_four_matrices<false>(
          queries_[step], &keys.codes[16 * warp() + lane() % 16][16 * step + lane() / 16 * 8]);
    }
    meet_block();
    for (i64 first_key = 0; first_key < p_.t; first_key += kAttentionTile) {
      fill(keys, p_.k_of(batch_), first_key, p_.t);
      fill(values, p_.v_of(batch_), first_key, p_.t);
      meet_block();
      Scores scores = {};
      multiply_keys(keys, scores);
      weigh(first_key, scores);
      add_values(values, scores);
      meet_block();
    }
    deliver();
  }

 private:
  static constexpr bool kBrain = __is_same(Narrow, BF16);
  using Scores = float[kAttentionTile / 8][4];

  template <int kColumns>
  struct Tile {
    static constexpr int kSteps = (kColumns + 15) / 16;
    u16 codes[kAttentionTile][16 * kSteps + 8];  // The padding spreads a column over the banks.
  };

  struct alignas(16) Pack {
    u16 codes[8];
  };

  OM2_INLINE static int warp() { return thread_in_block() / kWarp; }
  OM2_INLINE static int lane() { return thread_in_block() % kWarp; }
  OM2_INLINE static int first_column() { return 2 * (lane() % 4); }
  OM2_INLINE i64 row_of(int half) const { return first_row_ + 16 * warp() + lane() / 4 + 8 * half; }

  OM2_INLINE static u32 pair_of(float low, float high) {
    return Narrow::narrow(low) | static_cast<u32>(Narrow::narrow(high)) << 16;
  }

  template <class Tag>
  OM2_INLINE static u16 code_at(const Matrix<Tag>& matrix, i64 row, i64 column) {
    if constexpr (__is_same(Tag, Narrow)) {
      return read_as<u16>(matrix.base, matrix.position(row, column));
    } else {
      return Narrow::narrow(matrix(row, column));
    }
  }

  /// With zeros beyond the matrix.
  template <int kColumns>
  OM2_INLINE static void fill(Tile<kColumns>& tile, const auto& matrix, i64 first, i64 rows) {
    constexpr int kPacks = 2 * Tile<kColumns>::kSteps;
    OM2_UNROLL
    for (int round = 0; round < kAttentionTile * kPacks / kAttentionThreads; ++round) {
      const int item = round * kAttentionThreads + thread_in_block();
      const int row = item / kPacks;
      const int column = item % kPacks * 8;
      Pack pack = {};
      if (first + row < rows && column < kColumns) {
        OM2_UNROLL
        for (int i = 0; i < 8; ++i) pack.codes[i] = code_at(matrix, first + row, column + i);
      }
      *reinterpret_cast<Pack*>(&tile.codes[row][column]) = pack;
    }
  }

  OM2_INLINE void multiply_keys(const Tile<kDepth>& keys, Scores& scores) const {
    OM2_UNROLL
    for (int step = 0; step < Tile<kDepth>::kSteps; ++step) {
      OM2_UNROLL
      for (int part = 0; part < kAttentionTile / 16; ++part) {
        u32 b[4];
        load_four_matrices<false>(
            b, &keys.codes[16 * part + lane() / 16 * 8 + lane() % 8][16 * step + (lane() & 8)]);
        multiply_tiles<kBrain>(scores[2 * part], queries_[step], b[0], b[1]);
        multiply_tiles<kBrain>(scores[2 * part + 1], queries_[step], b[2], b[3]);
      }
    }
  }

  /// Turns products into weights, and rescales the sums to match.
  OM2_INLINE void weigh(i64 first_key, Scores& scores) {
    OM2_UNROLL
    for (int half = 0; half < 2; ++half) {
      const i64 row = lesser(row_of(half), p_.m - 1);
      float peak = peaks_[half];
      OM2_UNROLL
      for (int i = 0; i < kAttentionTile / 4; ++i) {
        float& score = scores[i / 2][2 * half + i % 2];
        const i64 key = first_key + i / 2 * 8 + first_column() + i % 2;
        score = p_.score(batch_, row, lesser(key, p_.t - 1), score);
        if (key >= p_.t) score = -kInfinity;
        peak = higher(peak, score);
      }
      peak = group_peak<4>(peak);
      const float shift = Problem::shift_for(peak);
      const float decay = quick_exp(peaks_[half] - shift);
      peaks_[half] = peak;
      totals_[half] *= decay;
      OM2_UNROLL
      for (int i = 0; i < kAttentionTile / 4; ++i) {
        float& score = scores[i / 2][2 * half + i % 2];
        totals_[half] += score = quick_exp(score - shift);
      }
      OM2_UNROLL
      for (auto& sums : sums_) {
        sums[2 * half] *= decay;
        sums[2 * half + 1] *= decay;
      }
    }
  }

  OM2_INLINE void add_values(const Tile<kValueDepth>& values, const Scores& weights) {
    OM2_UNROLL
    for (int step = 0; step < kAttentionTile / 16; ++step) {
      const float* left = weights[2 * step];
      const float* right = weights[2 * step + 1];
      const u32 a[4] = {pair_of(left[0], left[1]), pair_of(left[2], left[3]),
                        pair_of(right[0], right[1]), pair_of(right[2], right[3])};
      OM2_UNROLL
      for (int part = 0; part < Tile<kValueDepth>::kSteps; ++part) {
        u32 b[4];
        load_four_matrices<true>(
            b, &values.codes[16 * step + lane() % 16][16 * part + lane() / 16 * 8]);
        multiply_tiles<kBrain>(sums_[2 * part], a, b[0], b[1]);
        multiply_tiles<kBrain>(sums_[2 * part + 1], a, b[2], b[3]);
      }
    }
  }

  OM2_INLINE void deliver() const {
    OM2_UNROLL
    for (int half = 0; half < 2; ++half) {
      const float inverse_total = 1 / group_sum<4>(totals_[half]);
      if (row_of(half) >= p_.m) continue;
      OM2_UNROLL
      for (int i = 0; i < kValueDepth / 4; ++i) {
        p_.deliver(batch_, row_of(half), i / 2 * 8 + first_column() + i % 2,
                   sums_[i / 2][2 * half + i % 2], inverse_total);
      }
    }
  }

  const Problem& p_;
  i64 batch_, first_row_;
  u32 queries_[Tile<kDepth>::kSteps][4];
  float sums_[2 * Tile<kValueDepth>::kSteps][4] = {};
  float peaks_[2] = {-kInfinity, -kInfinity};
  float totals_[2] = {};  // Of this lane's columns.
};

template <class Narrow, int kDepth, int kValueDepth, class Problem>
OM2_INLINE void attend_by_tiles(const Problem& problem) {
  const i64 tiles = ceil_div(problem.m, kAttentionTile);
  for_items<kAttentionThreads, kAttentionThreads>(problem.batches * tiles, [&](i64 item) {
    const i64 batch = quotient(item, tiles);
    TileAttention<Narrow, kDepth, kValueDepth, Problem>(problem, batch,
                                                        (item - batch * tiles) * kAttentionTile)
        .run();
  });
}

}  // namespace om2::kernels
