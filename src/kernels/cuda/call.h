// A GPU kernel's arguments, and how its threads share the work.
#pragma once

#include "kernels/cuda/hardware.h"
#include "om2/cuda_abi.h"

namespace om2::kernels {

template <int kOperands, int kScalars>
struct CudaCall : om2_cuda_call {
  void* operands[kOperands];
  i64 scalars[kScalars];
};

/// Calls `work(item)` for the items under `count` that fall to this thread's group: a thread, a
/// warp or the whole block.
template <int kThreads, int kGroup = 1>
OM2_INLINE void for_items(i64 count, auto work) {
  constexpr int kGroups = kThreads / kGroup;
  const i64 step = blocks_in_grid() * kGroups;
  for (i64 item = block_in_grid() * kGroups + thread_in_block() / kGroup; item < count;
       item += step) {
    work(item);
  }
}

/// exchange_bits, for any small plain type.
template <class T>
OM2_INLINE T exchange(T value, int distance) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof value);
  OM2_UNROLL
  for (u32& word : words) word = exchange_bits(word, distance);
  __builtin_memcpy(&value, words, sizeof value);
  return value;
}

/// Combines the values of a group of threads, and gives each the result. A group is a part of a
/// warp or the whole block, and every thread of that warp or block must come here.
template <int kGroup, class T>
OM2_INLINE T combine_group(T value, auto combine) {
  OM2_UNROLL
  for (int distance = (kGroup < kWarp ? kGroup : kWarp) / 2; distance > 0; distance /= 2) {
    value = combine(value, exchange(value, distance));
  }
  if constexpr (kGroup > kWarp) {
    OM2_BLOCK_SHARED T by_warp[kGroup / kWarp];
    if (thread_in_block() % kWarp == 0) by_warp[thread_in_block() / kWarp] = value;
    meet_block();
    value = by_warp[0];
    for (int warp = 1; warp < kGroup / kWarp; ++warp) value = combine(value, by_warp[warp]);
    meet_block();
  }
  return value;
}

template <int kGroup>
OM2_INLINE float group_sum(float value) {
  return combine_group<kGroup>(value, [](float a, float b) { return a + b; });
}

/// Passes over NaN, which reaches a softmax's sum anyway.
OM2_INLINE float higher(float a, float b) { return __builtin_fmaxf(a, b); }

template <int kGroup>
OM2_INLINE float group_peak(float value) {
  return combine_group<kGroup>(value, [](float a, float b) { return higher(a, b); });
}

}  // namespace om2::kernels
