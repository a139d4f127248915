#pragma once

#include <cstdint>

namespace om2 {

/// Of all memory that the runtime hands to kernels: a cache line, and the widest vector.
constexpr int64_t kAlignment = 64;

/// No size is larger, so that a few of them can be added without overflow.
constexpr int64_t kMaxBytes = int64_t{1} << 56;

/// Throws Fault::kMemory.
[[noreturn]] void throw_absurd_size();

/// Rounds up to kAlignment. Throws Fault::kMemory unless `bytes` is from 0 to kMaxBytes.
inline int64_t aligned_size(int64_t bytes) {
  if (bytes < 0 || bytes > kMaxBytes) throw_absurd_size();
  return (bytes + kAlignment - 1) & -kAlignment;
}

}  // namespace om2
