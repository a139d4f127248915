// Softmax and the norms, over rows of `packs` times kWidth columns, by a group of threads for each.
//   source(row)(column)         gives the input
//   finish(row)(column, value)  turns a normalised value into what store(row)(column, ...) takes
#pragma once

#include "kernels/cuda/map.h"
#include "kernels/cuda/math.h"

namespace om2::kernels {

/// A thread's part of a row: kHeld packs in registers or, if that is 0, computed in each pass.
template <int kGroup, int kWidth, int kHeld, class Source>
class RowPart {
 public:
  OM2_INLINE RowPart(i64 packs, Source source) : packs_(packs), source_(source) {
    if constexpr (kHeld > 0) {
      OM2_UNROLL
      for (int slot = 0; slot < kHeld; ++slot) {
        if (pack_in(slot) < packs) fill(held_[slot], pack_in(slot));
      }
    }
  }

  /// Calls `step(first column, values)`.
  OM2_INLINE void for_packs(auto step) const {
    if constexpr (kHeld > 0) {
      OM2_UNROLL
      for (int slot = 0; slot < kHeld; ++slot) {
        if (pack_in(slot) < packs_) step(pack_in(slot) * kWidth, held_[slot]);
      }
    } else {
      for (i64 pack = pack_in(0); pack < packs_; pack += kGroup) {
        float values[kWidth];
        fill(values, pack);
        step(pack * kWidth, values);
      }
    }
  }

  /// Over the whole row, as are the next two.
  OM2_INLINE float sum(auto term) const {
    float total = 0;
    for_packs([&](i64 /*first*/, const float* values) {
      float pack = 0;
      OM2_UNROLL
      for (int lane = 0; lane < kWidth; ++lane) pack += term(values[lane]);
      total += pack;
    });
    return group_sum<kGroup>(total);
  }

  OM2_INLINE float mean(auto term) const { return sum(term) / static_cast<float>(packs_ * kWidth); }

  OM2_INLINE float peak() const {
    float peak = -kInfinity;
    for_packs([&](i64 /*first*/, const float* values) {
      OM2_UNROLL
      for (int lane = 0; lane < kWidth; ++lane) peak = higher(peak, values[lane]);
    });
    return group_peak<kGroup>(peak);
  }

 private:
  OM2_INLINE static i64 pack_in(int slot) { return slot * kGroup + thread_in_block() % kGroup; }

  OM2_INLINE void fill(float* values, i64 pack) const {
    OM2_UNROLL
    for (int lane = 0; lane < kWidth; ++lane) values[lane] = source_(pack * kWidth + lane);
  }

  i64 packs_;
  Source source_;
  float held_[kHeld > 0 ? kHeld : 1][kWidth];
};

// Each of these measures a row, and gives the function that normalises its elements.

/// A row of nothing but -infinity gives NaN.
OM2_INLINE auto softmax(const auto& row, float /*epsilon*/) {
  const float peak = row.peak();
  const float scale = 1 / row.sum([=](float x) { return exp(x - peak); });
  return [=](float x) { return exp(x - peak) * scale; };
}

OM2_INLINE auto log_softmax(const auto& row, float /*epsilon*/) {
  const float peak = row.peak();
  // The peak's own weight of 1 stays out of the sum, or it would swallow the small ones.
  const float peaks = row.sum([=](float x) { return x - peak == 0 ? 1.0F : 0.0F; });
  const float others = row.sum([=](float x) { return x - peak == 0 ? 0 : exp(x - peak); });
  const float shift = log1p(others + (peaks - 1));
  return [=](float x) { return x - peak - shift; };
}

OM2_INLINE auto layer_norm(const auto& row, float epsilon) {
  const float mean = row.mean([](float x) { return x; });
  const float scale =
      1 / sqrt(row.mean([=](float x) { return (x - mean) * (x - mean); }) + epsilon);
  return [=](float x) { return (x - mean) * scale; };
}

OM2_INLINE auto rms_norm(const auto& row, float epsilon) {
  const float scale = 1 / sqrt(row.mean([](float x) { return x * x; }) + epsilon);
  return [=](float x) { return x * scale; };
}

template <int kThreads, int kGroup, int kWidth, int kHeld>
OM2_INLINE void normalise(i64 rows, i64 packs, auto measure, auto source, auto finish, auto store) {
  for_items<kThreads, kGroup>(packs == 0 ? 0 : rows, [&](i64 row) {
    const RowPart<kGroup, kWidth, kHeld, decltype(source(row))> part(packs, source(row));
    const auto normalised = measure(part);
    const auto finished = finish(row);
    const auto write = store(row);
    part.for_packs([&](i64 first, const float* values) {
      store_pack<kWidth>(
          first, [&](int lane) { return finished(first + lane, normalised(values[lane])); }, write);
    });
  });
}

}  // namespace om2::kernels
