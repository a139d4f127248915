// All that kernels use of the GPU itself. The tests replace this one header to run them on a CPU.
#pragma once

#include "kernels/integers.h"

#define OM2_KERNEL(threads) extern "C" __global__ __launch_bounds__(threads) void
#define OM2_BLOCK_SHARED __shared__ __align__(16)
#define OM2_UNROLL _Pragma("unroll")

namespace om2::kernels {

constexpr int kWarp = 32;

OM2_INLINE int thread_in_block() { return static_cast<int>(threadIdx.x); }
OM2_INLINE i64 block_in_grid() { return blockIdx.x; }
OM2_INLINE i64 blocks_in_grid() { return gridDim.x; }

/// Every thread of the block must come here.
OM2_INLINE void meet_block() { __syncthreads(); }

/// What the thread in lane `this lane ^ distance` passes. Every thread of the warp must come here.
OM2_INLINE u32 exchange_bits(u32 bits, int distance) {
  return __shfl_xor_sync(~0U, bits, distance);
}

/// Within a few units in the last place.
OM2_INLINE float quick_exp(float x) { return __expf(x); }

// The 16-bit floats. Narrowing rounds to nearest, ties to even.

OM2_INLINE float widen_binary16(u16 code) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
  return value;
}

OM2_INLINE u16 narrow_to_binary16(float value) {
  u16 code;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
  return code;
}

OM2_INLINE u16 narrow_to_brain_float(float value) {
  u16 code;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(code) : "f"(value));
  return code;
}

// Tensor cores. Every thread of the warp must come to each of these.

/// PTX's ldmatrix.m8n8.x4: lane 8 i + r gives the address, in shared memory, of row r of matrix i.
/// Lane l gets, of each matrix or its transpose, row l / 4 and columns 2 (l % 4) and the next.
template <bool kTransposed>
OM2_INLINE void load_four_matrices(u32 (&pairs)[4], const u16* row) {
  const auto address = static_cast<u32>(__cvta_generic_to_shared(row));
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(address)
                 : "memory");
  }
}

#define OM2_MMA(type)                                                                 \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

/// PTX's mma.m16n8k16, with its fragments: sums [16, 8] += a [16, 16] times b [16, 8].
template <bool kBrainFloat>
OM2_INLINE void multiply_tiles(float (&sums)[4], const u32 (&a)[4], u32 b0, u32 b1) {
  if constexpr (kBrainFloat) {
    OM2_MMA("bf16");
  } else {
    OM2_MMA("f16");
  }
}

#undef OM2_MMA

}  // namespace om2::kernels
