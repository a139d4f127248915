// What the indices of generated code need.
#pragma once

#include "kernels/call.h"

namespace om2::kernels {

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
