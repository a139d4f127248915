// Integer helpers of generated code. None of them traps.
#pragma once

#include "kernels/call.h"

namespace om2::kernels {

OM2_INLINE i64 floor_div(i64 a, i64 b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<i64>(0 - static_cast<u64>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// For operands that are not negative.
OM2_INLINE i64 quotient(i64 a, i64 b) {
  return b == 0 ? 0 : static_cast<i64>(static_cast<u64>(a) / static_cast<u64>(b));
}

/// `value` if the condition holds; otherwise zero, and the run fails.
template <class T>
OM2_INLINE T checked(Call call, bool condition, T value, i32 reason) {
  if (condition) [[likely]] {
    return value;
  }
  fail(call, reason);
  return T{};
}

}  // namespace om2::kernels
