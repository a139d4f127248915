// The element types of element_formats.h, and the 16-bit floats, which the GPU converts itself.
#pragma once

#include "kernels/cuda/hardware.h"
#include "kernels/element_formats.h"

namespace om2::kernels {

struct Binary16Format : NarrowFloat<5, 10, Specials::kIeee> {
  OM2_INLINE static float widen(u16 code) { return widen_binary16(code); }
  OM2_INLINE static u16 narrow(float value) { return narrow_to_binary16(value); }
};

struct BrainFloatFormat : NarrowFloat<8, 7, Specials::kIeee> {
  OM2_INLINE static float widen(u16 code) { return F32::from_bits(static_cast<u32>(code) << 16); }
  OM2_INLINE static u16 narrow(float value) { return narrow_to_brain_float(value); }
};

template <class Format>
struct HalfFloat : Format {
  using Format::from;

  OM2_INLINE static float from(float x) { return Format::widen(Format::narrow(x)); }
  OM2_INLINE static float read(const void* base, i64 index) {
    return Format::widen(read_as<u16>(base, index));
  }
  OM2_INLINE static void write(void* base, i64 index, float value) {
    write_as<u16>(base, index, Format::narrow(value));
  }
};

using F16 = HalfFloat<Binary16Format>;
using BF16 = HalfFloat<BrainFloatFormat>;

}  // namespace om2::kernels
