// Maps and reductions.
#pragma once

#include "kernels/cuda/call.h"

namespace om2::kernels {

/// Stores `value(lane)` at kWidth neighbouring columns. With every load ahead of every store, nvcc
/// joins each kind into accesses of up to 16 bytes wherever it can prove their alignment.
template <int kWidth>
OM2_INLINE void store_pack(i64 first, auto value, auto store) {
  decltype(value(0)) values[kWidth];
  OM2_UNROLL
  for (int lane = 0; lane < kWidth; ++lane) values[lane] = value(lane);
  OM2_UNROLL
  for (int lane = 0; lane < kWidth; ++lane) store(first + lane, values[lane]);
}

/// store(row)(column, value(row)(column)), for rows of `packs` times kWidth columns.
template <int kThreads, int kWidth>
OM2_INLINE void map(i64 rows, i64 packs, auto value, auto store) {
  for_items<kThreads>(rows * packs, [&](i64 item) {
    const i64 row = rows == 1 ? 0 : quotient(item, packs);
    const i64 first = (item - row * packs) * kWidth;
    const auto compute = value(row);
    store_pack<kWidth>(
        first, [&](int lane) { return compute(first + lane); }, store(row));
  });
}

/// sink(output, the combination of term(output, j) for j under `count`), by a group for each.
template <int kThreads, int kGroup, class T>
OM2_INLINE void reduce(i64 outputs, i64 count, T identity, auto combine, auto term, auto sink) {
  // Terms that a thread adds up before they join its total, which bounds the rounding error.
  constexpr i64 kChain = i64{256} * kGroup;
  const int member = thread_in_block() % kGroup;
  for_items<kThreads, kGroup>(outputs, [&](i64 output) {
    T total = identity;
    for (i64 first = 0; first < count; first += kChain) {
      T chain = identity;
      for (i64 j = first + member; j < lesser(first + kChain, count); j += kGroup) {
        chain = combine(chain, term(output, j));
      }
      total = combine(total, chain);
    }
    total = combine_group<kGroup>(total, combine);
    if (member == 0) sink(output, total);
  });
}

}  // namespace om2::kernels
