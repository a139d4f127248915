#include "compiler/ops/window.h"

#include <fmt/core.h>

#include "compiler/ops/operands.h"

namespace om2 {
namespace {

void pad_to_same(Slide& slide, AutoPad mode) {
  slide.output = ceil_div(slide.input, slide.stride);
  const Dim total = max((slide.output - 1) * slide.stride + slide.reach() - slide.input, 0);
  slide.before = mode == AutoPad::kSameUpper ? floor_div(total, 2) : ceil_div(total, 2);
  slide.after = total - slide.before;
}

void count_windows(Builder& b, Slide& slide, bool round_up) {
  const Dim room = slide.input + slide.before + slide.after - slide.reach();
  Dim count = floor_div(room, slide.stride) + 1;
  if (round_up) {
    count = ceil_div(room, slide.stride) + 1;
    // A window that would start in the padding behind is left out.
    const bool all_start_inside = less_equal(slide.after + slide.stride, slide.reach()) == 1;
    if (!all_start_inside) {
      count = count - less_equal(slide.input + slide.before, (count - 1) * slide.stride);
    }
    slide.may_overhang = floor_mod(room, slide.stride) != 0;
  }
  slide.output = b.extent(
      count, message("a window of ", slide.reach(), " does not fit an axis of ", slide.input),
      "give a larger input");
}

}  // namespace

AutoPad auto_pad_of(const OpContext& op) {
  const std::string mode =
      choice(op, "auto_pad", "NOTSET", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  if (mode == "VALID") return AutoPad::kValid;
  if (mode == "SAME_UPPER") return AutoPad::kSameUpper;
  return mode == "SAME_LOWER" ? AutoPad::kSameLower : AutoPad::kExplicit;
}

std::vector<int64_t> per_axis(const OpContext& op, std::string_view name, size_t count,
                              int64_t least) {
  std::vector<int64_t> values = op.integers(name, {});
  if (values.empty()) values.assign(count, least);
  if (values.size() != count) {
    OpContext::invalid(fmt::format("{} has {} values, not {}", name, values.size(), count));
  }
  for (const int64_t value : values) {
    if (value < least || value > kMaxOpenExtent) {
      OpContext::invalid(
          fmt::format("{} holds {}, outside {} to {}", name, value, least, kMaxOpenExtent));
    }
  }
  return values;
}

Window declared_window(const OpContext& op, const Shape& input, const Shape& taps) {
  const size_t rank = input.size();
  if (taps.size() != rank) {
    OpContext::invalid(
        fmt::format("the kernel has {} spatial axes and the input {}", taps.size(), rank));
  }
  const std::vector<int64_t> strides = per_axis(op, "strides", rank, 1);
  const std::vector<int64_t> dilations = per_axis(op, "dilations", rank, 1);
  const std::vector<int64_t> pads = auto_pad_of(op) == AutoPad::kExplicit
                                        ? per_axis(op, "pads", 2 * rank, 0)
                                        : std::vector<int64_t>(2 * rank, 0);
  Window window;
  for (size_t axis = 0; axis < rank; ++axis) {
    op.builder().require(less(0, taps[axis]), message("the kernel ", taps, " is empty"),
                         "give it at least one element");
    window.push_back(
        {input[axis], taps[axis], strides[axis], dilations[axis], pads[axis], pads[rank + axis]});
  }
  return window;
}

Window sliding_window(const OpContext& op, const Shape& input, const Shape& taps) {
  Window window = declared_window(op, input, taps);
  const AutoPad mode = auto_pad_of(op);
  for (Slide& slide : window) {
    if (mode == AutoPad::kSameUpper || mode == AutoPad::kSameLower) {
      pad_to_same(slide, mode);
    } else {
      count_windows(op.builder(), slide, mode == AutoPad::kExplicit && op.flag("ceil_mode"));
    }
  }
  return window;
}

Shape extents_of(const Window& window, Dim Slide::*member) {
  Shape extents;
  for (const Slide& slide : window) extents.push_back(slide.*member);
  return extents;
}

Tap tap_of(const Window& window, const Index& at, const Index& tap) {
  Tap found{{}, 1};
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const Slide& slide = window[axis];
    const Dim source = slide.source(at[axis], tap[axis]);
    if (slide.before != 0) found.inside = both(found.inside, less_equal(0, source));
    if (slide.after != 0 || slide.may_overhang) {
      found.inside = both(found.inside, less(source, slide.input));
    }
    found.position.push_back(source);
  }
  return found;
}

}  // namespace om2
