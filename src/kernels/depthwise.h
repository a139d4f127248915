// Convolution with narrow groups: depthwise, and ResNeXt's. A span of pixels of one output line is
// summed in registers, a vector of channels at a time, so each input serves all taps of a line.
#pragma once

#include "kernels/conv_choice.h"
#include "kernels/product.h"

namespace om2::kernels {

template <class Shape, class Sink>
class Depthwise {
 public:
  OM2_INLINE Depthwise(Shape shape, const float* x, const float* packed, Sink sink)
      : shape_(shape), x_(x), packed_(packed), sink_(sink) {}

  OM2_INLINE void run(Call call) {
    const i64 cycles = spans() * kSpan * ceil_div(kChannels, kLanes) * (kDepth + 4) * 2 / 3;
    blocks_ = lesser(wanted_blocks(call->threads, cycles), spans());
    parallel(call, blocks_, cycles / blocks_, 0, *this);
  }

  OM2_INLINE void operator()(i64 begin, i64 end, void*) const {
    const EvenSplit split(spans(), blocks_);
    const i64 first = split[begin].begin, last = split[end - 1].end;
    for (i64 line = first / per_line(); line * per_line() < last; ++line) {
      const i64 start = line * per_line();
      convolve_line(line, {greater(first - start, 0), lesser(last - start, per_line())});
    }
  }

 private:
  static constexpr int kGroup = Shape::in_channels;
  static constexpr i64 kChannels = Shape::groups * kGroup;
  static constexpr i64 kDepth = Shape::kernel_d * Shape::kernel_h * Shape::kernel_w * kGroup;
  static constexpr i64 kWidth = OM2_FIXED(Shape, out_w);
  /// Pixels at a time: up to kChains, and even where the width is known.
  static constexpr int kSpan = kWidth > 0 ? ceil_div(kWidth, ceil_div(kWidth, kChains)) : kChains;
  /// Taps at a time, whose weights are in registers. Others would share no input with them.
  static constexpr int kJoined =
      Shape::dilation_w == 1 && Shape::kernel_w <= 7 && Shape::stride_w <= Shape::kernel_w
          ? Shape::kernel_w
          : 1;
  /// How far apart the inputs that are loaded lie, and how many of them a pixel is from the next.
  static constexpr i64 kLoadStep = kJoined == 1 ? Shape::stride_w : 1;
  static constexpr int kPixelStep = Shape::stride_w / kLoadStep;
  static constexpr int kLoads = (kSpan - 1) * kPixelStep + kJoined;
  /// With the usual padding, only this many loads at either end of a span can fall into it.
  static constexpr int kFringe = kJoined / 2;

  /// What the spans of one output line share.
  struct Line {
    i64 first_pixel;
    i64 offset;  // Of the input under the kernel's first line, at w = 0.
    Range d, h;  // The kernel's lines that miss the padding.
  };

  OM2_INLINE i64 per_line() const { return ceil_div(shape_.out_w, kSpan); }
  OM2_INLINE i64 spans() const { return shape_.batch * shape_.out_d * shape_.out_h * per_line(); }

  OM2_INLINE static Range taps_inside(i64 start, i64 extent, i64 kernel, i64 dilation) {
    return {ceil_div(greater(-start, 0), dilation),
            lesser(ceil_div(greater(extent - start, 0), dilation), kernel)};
  }

  /// Whether nothing but the fringes of the pixels from `first` to `last` lies in the padding.
  OM2_INLINE bool only_fringes(i64 first, i64 last) const {
    const Shape& s = shape_;
    return first * s.stride_w - s.pad_w >= -kFringe &&
           last * s.stride_w - s.pad_w + (s.kernel_w - 1) * s.dilation_w < s.in_w + kFringe;
  }

  OM2_INLINE void convolve_line(i64 index, Range spans) const {
    const Shape& s = shape_;
    const i64 plane = index / s.out_h;
    const i64 d = plane % s.out_d * s.stride_d - s.pad_d;
    const i64 h = index % s.out_h * s.stride_h - s.pad_h;
    const Line line{index * s.out_w, plane / s.out_d * s.x_batch + d * s.x_d + h * s.x_h,
                    taps_inside(d, s.in_d, s.kernel_d, s.dilation_d),
                    taps_inside(h, s.in_h, s.kernel_h, s.dilation_h)};
#pragma GCC unroll 1
    for (i64 first = spans.begin * kSpan; first < spans.end * kSpan; first += kSpan) {
      // The last span moves back to end with the line, and keeps only its new pixels.
      const i64 w = s.out_w % kSpan == 0 ? first : greater(lesser(first, s.out_w - kSpan), 0);
      const Range kept{first - w, lesser(s.out_w, kSpan)};
      for_columns<kChannels>({0, kChannels}, [&](i64 channel, auto lanes) OM2_INLINE_LAMBDA {
        convolve_span(line, w, kept, channel, lanes);
      });
    }
  }

  OM2_INLINE void convolve_span(const Line& line, i64 w, Range kept, i64 channel,
                                auto lanes) const {
    const Shape& s = shape_;
    Vec sums[kSpan];
#pragma GCC unroll 8
    for (Vec& sum : sums) sum = Vec{};
    // For a fixed shape the first test folds, and the general path is not built.
    if (only_fringes(0, greater(s.out_w, kSpan) - 1) || only_fringes(w, w + kSpan - 1)) {
      add_lines<kFringe>(sums, line, w * s.stride_w - s.pad_w, channel, lanes);
    } else {
      add_lines<kLoads>(sums, line, w * s.stride_w - s.pad_w, channel, lanes);
    }
#pragma GCC unroll 8
    for (int p = 0; p < kSpan; ++p) {
      if (s.out_w % kSpan == 0 || (p >= kept.begin && p < kept.end)) {
        sink_(i64{0}, line.first_pixel + w + p)(channel, sums[p], lanes);
      }
    }
  }

  /// Only the first and the last `Checked` loads of a line may lie in the padding.
  template <int Checked>
  OM2_INLINE void add_lines(Vec (&sums)[kSpan], const Line& line, i64 left, i64 channel,
                            auto lanes) const {
    const Shape& s = shape_;
    const float* const panel = packed_ + Panels{packed_, kDepth * kPanel}.offset(channel / kLanes);
    for (i64 d = line.d.begin; d < line.d.end; ++d) {
#pragma GCC unroll 1
      for (i64 h = line.h.begin; h < line.h.end; ++h) {
        const i64 offset = line.offset + d * s.dilation_d * s.x_d + h * s.dilation_h * s.x_h;
#pragma GCC unroll 1
        for (i64 w = 0; w < s.kernel_w; w += kJoined) {
          const i64 tap = (d * s.kernel_h + h) * s.kernel_w + w;
#pragma GCC unroll 1
          for (int member = 0; member < kGroup; ++member) {
            add_taps<Checked>(sums, panel + (tap * kGroup + member) * kPanel, offset,
                              left + w * s.dilation_w, channel, member, lanes);
          }
        }
      }
    }
  }

  template <int Checked>
  OM2_INLINE void add_taps(Vec (&sums)[kSpan], const float* weights, i64 offset, i64 left,
                           i64 channel, int member, auto lanes) const {
    Vec taps[kJoined];
#pragma GCC unroll 8
    for (int t = 0; t < kJoined; ++t) taps[t] = load(weights + t * kGroup * kPanel);
    offset += left * shape_.x_w;
#pragma GCC unroll 64
    for (int i = 0; i < kLoads; ++i) {
      const bool checked = i < Checked || i >= kLoads - Checked;
      if (checked && !within(left + i * kLoadStep, shape_.in_w)) continue;
      const Vec input = spread(x_ + (offset + i * kLoadStep * shape_.x_w), channel, member, lanes);
#pragma GCC unroll 8
      for (int t = 0; t < kJoined; ++t) {
        const int p = (i - t) / kPixelStep;
        if (i >= t && (i - t) % kPixelStep == 0 && p < kSpan) {
          sums[p] = multiply_add(input, taps[t], sums[p]);
        }
      }
    }
  }

  /// For each lane from `channel` on, the given member of its group.
  OM2_INLINE static Vec spread(const float* pixel, i64 channel, int member, auto lanes) {
    if constexpr (kGroup == 1) {
      return load(pixel + channel, lanes);
    } else if constexpr (kGroup >= kLanes) {
      return splat(pixel[(channel & -kGroup) + member]);
    } else {
      return permute(load(pixel + channel, lanes), (lane_numbers() & -kGroup) + member);
    }
  }

  /// Lane i of the result is lane `lanes[i]` of x, which is in the same group.
  OM2_INLINE static Vec permute(Vec x, Mask lanes) {
#if defined(OM2_AVX2)
    return __builtin_ia32_vpermilvarps256(x, lanes);
#elif defined(__clang__)
    return floats_by_lane(AllLanes{}, [&](int lane) { return x[lanes[lane]]; });
#else
    return __builtin_shuffle(x, lanes);
#endif
  }

  Shape shape_;
  const float *x_, *packed_;
  Sink sink_;
  i64 blocks_ = 1;
};

/// Shape and sink are those of conv, for channels that pass suits_depthwise. `packed` is a single
/// matrix: k counts taps and then a group's inputs, and n the outputs of all groups.
template <class Shape>
void depthwise(Call call, Shape shape, const float* x, const float* packed, auto sink) {
  static_assert(suits_depthwise(Shape::in_channels, Shape::out_channels));
  if constexpr (Shape::groups != 0) {
    if (shape.batch * shape.out_d * shape.out_h * shape.out_w == 0) return;
    Depthwise(shape, x, packed, sink).run(call);
  }
}

}  // namespace om2::kernels
