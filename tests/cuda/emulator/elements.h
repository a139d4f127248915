// The elements of products, whose type is known only at run time.
#pragma once

#include <cstdint>

#include "halves.h"
#include "om2/cuda_abi.h"
#include "om2/om2.h"

namespace om2::emulator {

inline int64_t element_bytes(int64_t type) { return type == OM2_FLOAT32 ? 4 : 2; }

inline float read_element(int64_t type, const void* base, int64_t index) {
  if (type == OM2_FLOAT32) return static_cast<const float*>(base)[index];
  const uint16_t code = static_cast<const uint16_t*>(base)[index];
  return type == OM2_FLOAT16 ? kernels::widen_binary16(code) : kernels::widen_brain_float(code);
}

inline void write_element(int64_t type, void* base, int64_t index, float value) {
  if (type == OM2_FLOAT32) {
    static_cast<float*>(base)[index] = value;
  } else {
    static_cast<uint16_t*>(base)[index] = type == OM2_FLOAT16
                                              ? kernels::narrow_to_binary16(value)
                                              : kernels::narrow_to_brain_float(value);
  }
}

inline int64_t index_in(const om2_cuda_matrices& layout, int64_t i, int64_t row, int64_t column) {
  return i * layout.batch_stride +
         (layout.transposed != 0 ? column * layout.leading + row : row * layout.leading + column);
}

}  // namespace om2::emulator
