// What the indices of generated code need.
#pragma once

#include "kernels/cuda/call.h"

namespace om2::kernels {

/// `value` if the condition holds; otherwise zero, and the run fails.
template <class T>
OM2_INLINE T checked(const om2_cuda_call* call, bool condition, T value, i32 reason) {
  if (condition) return value;
  volatile i64* failure = call->failure;
  if (*failure == 0) *failure = call->task * 256 + reason;
  return T{};
}

}  // namespace om2::kernels
