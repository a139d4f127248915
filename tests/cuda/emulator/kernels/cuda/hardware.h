// Replaces src/kernels/cuda/hardware.h, which says what each of these does.
#pragma once

#include "halves.h"
#include "module_state.h"

#define OM2_KERNEL(threads) extern "C" __attribute__((visibility("default"))) void
#define OM2_BLOCK_SHARED static __attribute__((aligned(16)))
#define OM2_UNROLL

extern "C" {
[[gnu::visibility("hidden")]] extern char __bss_start[], _end[];
[[gnu::visibility("default")]] om2::emulator::ModuleState om2_emulated_state{__bss_start, _end};
}

namespace om2::kernels {

constexpr int kWarp = 32;

OM2_INLINE int thread_in_block() { return om2_emulated_state.thread; }
OM2_INLINE i64 block_in_grid() { return om2_emulated_state.block; }
OM2_INLINE i64 blocks_in_grid() { return om2_emulated_state.blocks; }

OM2_INLINE void meet_block() { om2_emulated_state.meet_block(); }

inline u32 exchange_bits(u32 bits, int distance) {
  return om2_emulated_state.meet_warp({.bits = bits})[(thread_in_block() ^ distance) % kWarp].bits;
}

OM2_INLINE float quick_exp(float x) { return __builtin_expf(x); }

template <bool kTransposed>
void load_four_matrices(u32 (&pairs)[4], const u16* row) {
  const auto* bytes = reinterpret_cast<const char*>(row);
  if (reinterpret_cast<u64>(row) % 16 != 0 || bytes < __bss_start || bytes + 16 > _end) {
    __builtin_trap();
  }
  emulator::LaneData mine;
  __builtin_memcpy(mine.row, row, sizeof(mine.row));
  const emulator::LaneData* rows = om2_emulated_state.meet_warp(mine);
  const int r = thread_in_block() % kWarp / 4;
  const int c = thread_in_block() % 4 * 2;
  for (int i = 0; i < 4; ++i, rows += 8) {
    pairs[i] = kTransposed ? rows[c].row[r] | u32{rows[c + 1].row[r]} << 16
                           : rows[r].row[c] | u32{rows[r].row[c + 1]} << 16;
  }
}

/// Lane 4 g + t holds pairs that start at: a (g, 2t), (g + 8, 2t), (g, 2t + 8), (g + 8, 2t + 8);
/// b (2t, g), (2t + 8, g); sums (g, 2t), (g + 8, 2t). Those of b run down a column.
template <bool kBrainFloat>
void multiply_tiles(float (&sums)[4], const u32 (&a)[4], u32 b0, u32 b1) {
  const auto widen = [](u32 pair, int half) {
    const auto code = static_cast<u16>(pair >> 16 * half);
    return kBrainFloat ? widen_brain_float(code) : widen_binary16(code);
  };
  emulator::LaneData mine;
  for (int i = 0; i < 8; ++i) mine.fragments.a[i] = widen(a[i / 2], i % 2);
  for (int i = 0; i < 4; ++i) mine.fragments.b[i] = widen(i < 2 ? b0 : b1, i % 2);
  const emulator::LaneData* lanes = om2_emulated_state.meet_warp(mine);
  const int group = thread_in_block() % kWarp / 4;
  for (int i = 0; i < 4; ++i) {
    const int column = thread_in_block() % 4 * 2 + i % 2;
    for (int t = 0; t < 4; ++t) {
      const float* x = lanes[4 * group + t].fragments.a + i / 2 * 2;
      const float* y = lanes[4 * column + t].fragments.b;
      sums[i] += x[0] * y[0] + x[1] * y[1] + x[4] * y[2] + x[5] * y[3];
    }
  }
}

}  // namespace om2::kernels
