// softmax(score(Q K)) V in one pass. Keys come in chunks that stay in L2, and scores exist only for
// one tile of queries and one chunk. Each row keeps its largest score so far, and rescales what it
// has summed when a later chunk brings a larger one.
#pragma once

#include "kernels/math.h"
#include "kernels/product.h"
#include "kernels/strided_matrix.h"

namespace om2::kernels {

/// The softmax of one query, over the keys seen so far.
struct RunningSoftmax {
  Vec total;      // Of the weights, by lane.
  float largest;  // Score.
};

/// Turns a chunk of `scores`, whose largest is among `peaks`, into weights in place. Rescales
/// `outputs` floats of `sums`, which earlier chunks left, to match.
[[gnu::noinline]] inline void weigh_scores(RunningSoftmax& state, Vec peaks, float* scores,
                                           i64 count, float* sums, i64 outputs) {
  const float largest = reduce_lanes<at_least>(at_least(splat(state.largest), peaks));
  // While every score is -inf, the weights must be zero and not NaN.
  const Vec shift = splat(largest == -kInfinity ? 0.0F : largest);
  Vec total{};
  if (outputs != 0) {
    const Vec decay = exp_nonpositive(state.largest - shift);
    total = state.total * decay;
    for (i64 i = 0; i < outputs; i += kLanes) store(sums + i, load(sums + i) * decay);
  }
  for (i64 i = 0; i < count; i += kLanes) {
    const Vec weight = exp_nonpositive(load(scores + i) - shift);
    store(scores + i, weight);
    total += weight;
  }
  state = {total, largest};
}

template <bool MaskedRowsAreZero, class Shape, class QOf, class KOf, class VOf, class Score,
          class Sink>
class Attention {
 public:
  OM2_INLINE Attention(Shape shape, QOf q_of, KOf k_of, VOf v_of, Score score, Sink sink)
      : shape_(shape), q_of_(q_of), k_of_(k_of), v_of_(v_of), score_(score), sink_(sink) {}

  OM2_INLINE void run(Call call) {
    // Each block packs the keys and values again, which costs as much as a few queries.
    constexpr i64 kMinTiles = 4, kMaxRows = 512, kSoftmaxDepth = 24;
    const Shape& s = shape_;
    const i64 cycles = product_cycles(s.m, s.t + 1, s.depth + s.value_depth + kSoftmaxDepth);
    const i64 wanted = ceil_div(wanted_blocks(call->threads, s.batch * cycles), 2 * s.batch);
    row_blocks_ = greater(ceil_div(s.m, kMaxRows), lesser(wanted, tiles() / kMinTiles));
    parallel(call, s.batch * row_blocks_, cycles / row_blocks_, layout().end * 4, *this);
  }

  OM2_INLINE void operator()(i64 begin, i64 end, void* scratch) const {
    const EvenSplit split(tiles(), row_blocks_);
    for (i64 block = begin; block < end; ++block) {
      attend(block / row_blocks_, split[block % row_blocks_], static_cast<float*>(scratch));
    }
  }

 private:
  static constexpr i64 kM = OM2_FIXED(Shape, m), kT = OM2_FIXED(Shape, t);
  static constexpr i64 kValueDepth = OM2_FIXED(Shape, value_depth);

  /// Where the parts of the scratch begin, in floats. The packed keys come first.
  struct Layout {
    i64 values, scores, sums, states, end;
  };

  OM2_INLINE i64 tiles() const { return ceil_div(shape_.m, kTileRows); }
  OM2_INLINE i64 sums_row() const { return round_up(shape_.value_depth, kPanel); }

  /// Keys at a time. It changes the rounding, so it depends on the shape alone.
  OM2_INLINE i64 chunk() const {
    const i64 keys = greater(shape_.t, 1);
    const i64 fitting = kBlockOfB / greater(greater(shape_.depth, shape_.value_depth), 1);
    const i64 most = shape_.m == 1 ? keys : lesser(greater(fitting, kColumnUnit), kMaxBlockColumns);
    return round_up(ceil_div(keys, ceil_div(keys, most)), kColumnUnit);
  }

  OM2_INLINE Layout layout() const {
    const i64 packed = shape_.m == 1 ? 0 : chunk(), block_tiles = ceil_div(tiles(), row_blocks_);
    Layout at{.values = packed * shape_.depth};
    at.scores = at.values + packed * sums_row();
    at.sums = at.scores + (shape_.m == 1 ? chunk() : tile_sums_size(chunk()));
    at.states = at.sums + block_tiles * tile_sums_size(sums_row());
    at.end = at.states + block_tiles * kTileRows * i64{sizeof(RunningSoftmax) / 4};
    return at;
  }

  OM2_INLINE void attend(i64 batch, Range tiles, float* scratch) const {
    const Shape& s = shape_;
    const Layout at = layout();
    const EvenSplit rows_of = tile_rows(s.m);
    const i64 chunk_size = chunk();
    float* const scores = scratch + at.scores;
    Run run;
    for (i64 first = 0; first == 0 || first < s.t; first += chunk_size) {
      const Range keys{first, lesser(first + chunk_size, s.t)};
      const StridedMatrix k = StridedMatrix{k_of_(batch), s.k_col, s.k_row}.from(0, first);
      const StridedMatrix v = StridedMatrix{v_of_(batch), s.v_row, 1}.from(first, 0);
      Tile dots{&run, 1, {}, scores, chunk_size};
      Tile mix{&run, 1, {}, scratch + at.sums, sums_row(), /*resume=*/first != 0};
      if (s.m != 1) {
        dots.b = pack_panels(k, s.depth, keys.size(), scratch);
        mix.b = pack_panels(v, keys.size(), s.value_depth, scratch + at.values);
      }
      auto* states = reinterpret_cast<RunningSoftmax*>(scratch + at.states);
      for (i64 index = tiles.begin; index < tiles.end; ++index) {
        const Range rows = rows_of[index];
        set_run(run, q_of_(batch) + rows.begin * s.q_row, s.q_row, rows.size(), s.depth);
        multiply<kT>(dots, rows.size(), k, keys.size());
        weigh(batch, rows, keys, dots, mix, states);
        set_run(run, scores, chunk_size, rows.size(), keys.size());
        multiply<kValueDepth>(mix, rows.size(), v, s.value_depth);
        if (keys.end == s.t) drain(batch, rows, mix, states);
        mix.sums += tile_sums_size(sums_row());
        states += kTileRows;
      }
    }
  }

  /// A lone query reads keys and values in place.
  template <i64 N>
  OM2_INLINE void multiply(const Tile& tile, i64 rows, StridedMatrix b, i64 columns) const {
    if constexpr (kM == kOpen || kM == 1) {
      if (shape_.m == 1) {
        return row_times_matrix(tile.runs->rows[0], b, tile.runs->length, columns, tile.sums);
      }
    }
    if constexpr (kM != 1) multiply_tile<kM, N>(tile, rows, columns);
  }

  OM2_INLINE void weigh(i64 batch, Range rows, Range keys, const Tile& dots, const Tile& mix,
                        RunningSoftmax* states) const {
    Vec peaks[kTileRows];
    for (i64 r = 0; r < rows.size(); ++r) {
      float* const scores = dots.sums + r * dots.sums_row;
      auto row_score = score_(batch, rows.begin + r);
      Vec peak = splat(-kInfinity);
      for_columns<kT>(keys, [&](i64 key, auto lanes) OM2_INLINE_LAMBDA {
        Vec score = row_score(key, load(scores + (key - keys.begin)), lanes);
        if (lanes.count < kLanes) score = select(lanes_in_use(lanes), score, splat(-kInfinity));
        store(scores + (key - keys.begin), score);
        peak = at_least(peak, score);  // Drops a NaN, which comes back in the weights.
      });
      peaks[r] = peak;
    }
    for (i64 r = 0; r < rows.size(); ++r) {
      if (!mix.resume) states[r].largest = -kInfinity;
      weigh_scores(states[r], peaks[r], dots.sums + r * dots.sums_row, keys.size(),
                   mix.sums + r * mix.sums_row, mix.resume ? shape_.value_depth : 0);
    }
  }

  OM2_INLINE void drain(i64 batch, Range rows, const Tile& mix,
                        const RunningSoftmax* states) const {
    for (i64 r = 0; r < rows.size(); ++r) {
      const float* const sums = mix.sums + r * mix.sums_row;
      const float total = reduce_add(states[r].total);
      // The total is at least one, unless all scores are -inf, one is NaN or there are none.
      const Mask kept = splat(total > 0 || (!MaskedRowsAreZero && shape_.t != 0));
      const Vec scale = splat(1 / total);
      auto row_sink = sink_(batch, rows.begin + r);
      for_columns<kValueDepth>(
          {0, shape_.value_depth}, [&](i64 column, auto lanes) OM2_INLINE_LAMBDA {
            row_sink(column, with_bits(bits_in(load(sums + column) * scale) & Bits(kept)), lanes);
          });
    }
  }

  Shape shape_;
  QOf q_of_;
  KOf k_of_;
  VOf v_of_;
  Score score_;
  Sink sink_;
  i64 row_blocks_ = 1;
};

/// Shape: batch (heads included), m queries, t keys, depth, value_depth, and the strides q_row,
/// k_row, k_col and v_row; element d of key j is at j * k_row + d * k_col.
/// `score(batch, row)` gives a function `(key, Vec dot, lanes) -> Vec` that scales and masks.
/// A row whose softmax is NaN, as when all its scores are -inf, gives zeros if MaskedRowsAreZero.
template <bool MaskedRowsAreZero, class Shape, class QOf, class KOf, class VOf, class Score,
          class Sink>
void attention(Call call, Shape shape, QOf q_of, KOf k_of, VOf v_of, Score score, Sink sink) {
  if constexpr (OM2_FIXED(Shape, m) != 0) {
    if (shape.batch == 0 || shape.m == 0 || shape.value_depth == 0) return;
    Attention<MaskedRowsAreZero, Shape, QOf, KOf, VOf, Score, Sink>(shape, q_of, k_of, v_of, score,
                                                                    sink)
        .run(call);
  }
}

}  // namespace om2::kernels
