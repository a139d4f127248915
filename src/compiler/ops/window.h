// The geometry of the sliding windows of convolutions and pools.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/lower/operator.h"

namespace om2 {

/// How a window slides along one spatial axis.
struct Slide {
  Dim input;
  Dim taps;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim before = 0;  // Padding.
  Dim after = 0;
  Dim output = 0;
  bool may_overhang = false;  // The last window may reach past the padding.

  Dim reach() const { return (taps - 1) * dilation + 1; }
  Dim source(const Dim& at, const Dim& tap) const { return at * stride + tap * dilation - before; }
};

using Window = std::vector<Slide>;

enum class AutoPad : uint8_t { kExplicit, kValid, kSameUpper, kSameLower };
AutoPad auto_pad_of(const OpContext& op);

/// An attribute with `count` values from `least` up; each is `least` if it is absent.
std::vector<int64_t> per_axis(const OpContext& op, std::string_view name, size_t count,
                              int64_t least);

/// What the attributes strides, dilations and pads say; the outputs are left open.
Window declared_window(const OpContext& op, const Shape& input, const Shape& taps);
/// The same with auto_pad and ceil_mode applied, and the outputs worked out.
Window sliding_window(const OpContext& op, const Shape& input, const Shape& taps);

/// One member of each slide.
Shape extents_of(const Window& window, Dim Slide::*member);

/// The spatial position that a tap of the window at `at` reads, and whether that is no padding.
struct Tap {
  Index position;
  Dim inside;
};
Tap tap_of(const Window& window, const Index& at, const Index& tap);

}  // namespace om2
