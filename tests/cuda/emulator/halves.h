// The 16-bit floats, on the CPU. Narrowing rounds to nearest, ties to even.
#pragma once

#include "kernels/integers.h"

namespace om2::kernels {

inline float widen_binary16(u16 code) {
  const u32 rest = (code & 0x7FFFU) << 13;
  const float size = rest >= 0x0F800000 ? __builtin_bit_cast(float, rest | 0x7F800000)
                                        : __builtin_bit_cast(float, rest) * 0x1p112F;
  return code >= 0x8000 ? -size : size;
}

inline u16 narrow_to_binary16(float value) {
  return __builtin_isnan(value) ? 0x7FFF : __builtin_bit_cast(u16, static_cast<_Float16>(value));
}

inline float widen_brain_float(u16 code) { return __builtin_bit_cast(float, u32{code} << 16); }

inline u16 narrow_to_brain_float(float value) {
  const u32 bits = __builtin_bit_cast(u32, value);
  return __builtin_isnan(value) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

}  // namespace om2::kernels
