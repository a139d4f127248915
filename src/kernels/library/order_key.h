#pragma once

#include "kernels/element_formats.h"

namespace om2::kernels {

/// An integer that is ordered as x is. The two zeros are equal, and NaN is above everything.
template <Scalar T>
OM2_INLINE i64 order_key(T x) {
  if constexpr (Float<T>) {
    const auto magnitude = static_cast<i64>(F64::to_bits(abs(static_cast<double>(x))));
    return is_nan(x) ? __INT64_MAX__ : x < 0 ? -magnitude : magnitude;
  } else {
    return static_cast<i64>(static_cast<u64>(x) ^ (kSigned<T> ? 0 : u64{1} << 63));
  }
}

}  // namespace om2::kernels
