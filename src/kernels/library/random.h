// Random numbers from a counter, so that they do not depend on how threads share the work.
#pragma once

#include "kernels/call.h"
#include "kernels/elements.h"

extern "C" int getentropy(void* buffer, __SIZE_TYPE__ length);

namespace om2::kernels {

/// Number `position` of the SplitMix64 sequence that starts at `key`.
OM2_INLINE u64 random_bits(u64 key, u64 position) {
  u64 bits = key + (position + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

/// Fills y with numbers from [0, 1), other ones in each call. If `seeded`, they follow from the
/// seed and the number of such calls since this code was loaded.
template <class T>
void uniform_numbers(Call call, void* y, i64 count, i64 seeded, i64 seed) {
  static u64 calls = 0;
  u64 key = 0;
  if (seeded != 0) {
    key = random_bits(static_cast<u64>(seed), __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED));
  } else if (getentropy(&key, sizeof key) != 0) {
    fail(call, OM2_KERNEL_INVALID_VALUE);
  }
  using Value = typename T::Value;
  constexpr int kDigits = sizeof(Value) == 8 ? 53 : 24;
  constexpr Value kStep = 1 / static_cast<Value>(i64{1} << kDigits);
  parallel(call, count, 4, 0, [=](i64 begin, i64 end, void*) {
    for (i64 at = begin; at < end; ++at) {
      const auto digits = static_cast<i64>(random_bits(key, at) >> (64 - kDigits));
      T::write(y, at, static_cast<Value>(digits) * kStep);
    }
  });
}

}  // namespace om2::kernels
