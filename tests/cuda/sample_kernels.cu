// Kernels for device_test.cpp. Each has one operand and one scalar.
#include "kernels/cuda/hardware.h"
#include "om2/cuda_abi.h"

using namespace om2::kernels;

struct Arguments {
  om2_cuda_call call;
  i32* data;
  i64 scalar;
};

/// Adds the scalar to each element.
OM2_KERNEL(64) om2_kernel_add(const Arguments a) {
  a.data[block_in_grid() * 64 + thread_in_block()] += static_cast<i32>(a.scalar);
}

OM2_KERNEL(1) om2_kernel_fail(const Arguments a) {
  if (*a.call.failure == 0) *a.call.failure = a.call.task * 256 + a.scalar;
}

/// Replaces each of a block's elements by their sum.
OM2_KERNEL(64) om2_kernel_sum(const Arguments a) {
  OM2_BLOCK_SHARED u32 of_warp[2];
  i32& mine = a.data[block_in_grid() * 64 + thread_in_block()];
  u32 sum = mine;
  for (int distance = 1; distance < kWarp; distance *= 2) sum += exchange_bits(sum, distance);
  if (thread_in_block() % kWarp == 0) of_warp[thread_in_block() / kWarp] = sum;
  meet_block();
  mine = static_cast<i32>(of_warp[0] + of_warp[1]);
}

/// Reads a [16, 16] and then b [16, 16], and writes a times b over a.
template <bool kBrainFloat>
OM2_INLINE void multiply(i32* data) {
  OM2_BLOCK_SHARED u16 tiles[512];
  const int lane = thread_in_block();
  for (int i = lane; i < 512; i += kWarp) {
    const auto value = static_cast<float>(data[i]);
    tiles[i] = kBrainFloat ? narrow_to_brain_float(value) : narrow_to_binary16(value);
  }
  meet_block();
  u32 a[4], b[4];
  load_four_matrices<false>(a, tiles + lane % 16 * 16 + lane / 16 * 8);
  load_four_matrices<true>(b, tiles + 256 + lane % 16 * 16 + lane / 16 * 8);
  for (int half = 0; half < 2; ++half) {
    float sums[4] = {};
    multiply_tiles<kBrainFloat>(sums, a, b[2 * half], b[2 * half + 1]);
    for (int i = 0; i < 4; ++i) {
      data[(lane / 4 + i / 2 * 8) * 16 + half * 8 + lane % 4 * 2 + i % 2] =
          static_cast<i32>(sums[i]);
    }
  }
}

OM2_KERNEL(32) om2_kernel_multiply(const Arguments a) {
  if (a.scalar == 0) {
    multiply<false>(a.data);
  } else {
    multiply<true>(a.data);
  }
}
