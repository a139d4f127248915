// Depthwise convolution over channels-last tensors. A span of pixels of one output line is summed
// in registers, a vector of channels at a time, so each input serves all the taps of a kernel line.
#pragma once

#include "kernels/product.h"

namespace om2::kernels {

template <class Shape, class Sink>
class Depthwise {
 public:
  OM2_INLINE Depthwise(Shape shape, const float* x, const float* packed, Sink sink)
      : shape_(shape), x_(x), packed_(packed), sink_(sink) {}

  OM2_INLINE void run(Call call) {
    const i64 cycles = spans() * kSpan * ceil_div(kChannels, kLanes) * (kTaps + 6) * 2 / 3;
    blocks_ = lesser(wanted_blocks(call->threads, cycles), spans());
    parallel(call, blocks_, cycles / blocks_, kSpan * kChunk * 4, *this);
  }

  OM2_INLINE void operator()(i64 begin, i64 end, void* scratch) const {
    const EvenSplit split(spans(), blocks_);
    const i64 first = split[begin].begin, last = split[end - 1].end;
    for (i64 line = first / per_line(); line * per_line() < last; ++line) {
      const i64 start = line * per_line();
      convolve_line(line, {greater(first - start, 0), lesser(last - start, per_line())},
                    static_cast<float*>(scratch));
    }
  }

 private:
  static constexpr i64 kChannels = Shape::groups;
  static constexpr i64 kTaps = Shape::kernel_d * Shape::kernel_h * Shape::kernel_w;
  static constexpr i64 kWidth = OM2_FIXED(Shape, out_w);
  /// Pixels at a time: up to kChains, and even where the width is known.
  static constexpr int kSpan = kWidth > 0 ? ceil_div(kWidth, ceil_div(kWidth, kChains)) : kChains;
  /// Channels at a time, so that their sums stay in L1.
  static constexpr i64 kChunk = lesser(round_up(kChannels, kPanel), 256);
  /// Taps at a time, whose weights are in registers. Others would share no input with them.
  static constexpr int kJoined =
      Shape::dilation_w == 1 && Shape::kernel_w <= 7 && Shape::stride_w <= Shape::kernel_w
          ? Shape::kernel_w
          : 1;
  /// How far apart the inputs that are loaded lie, and how many of them a pixel is from the next.
  static constexpr i64 kLoadStep = kJoined == 1 ? Shape::stride_w : 1;
  static constexpr int kPixelStep = Shape::stride_w / kLoadStep;
  static constexpr int kLoads = (kSpan - 1) * kPixelStep + kJoined;

  /// What the spans of one output line share.
  struct Line {
    i64 offset;  // Of the input under the kernel's first line, at w = 0.
    Range d, h;  // The kernel's lines that miss the padding.
  };

  OM2_INLINE i64 per_line() const { return ceil_div(shape_.out_w, kSpan); }
  OM2_INLINE i64 spans() const { return shape_.batch * shape_.out_d * shape_.out_h * per_line(); }

  OM2_INLINE static Range taps_inside(i64 start, i64 extent, i64 kernel, i64 dilation) {
    return {ceil_div(greater(-start, 0), dilation),
            lesser(ceil_div(greater(extent - start, 0), dilation), kernel)};
  }

  OM2_INLINE void convolve_line(i64 index, Range spans, float* sums) const {
    const Shape& s = shape_;
    const i64 plane = index / s.out_h;
    const i64 d = plane % s.out_d * s.stride_d - s.pad_d,
              h = index % s.out_h * s.stride_h - s.pad_h;
    const Line line{plane / s.out_d * s.x_batch + d * s.x_d + h * s.x_h,
                    taps_inside(d, s.in_d, s.kernel_d, s.dilation_d),
                    taps_inside(h, s.in_h, s.kernel_h, s.dilation_h)};
    for (i64 w = spans.begin * kSpan; w < spans.end * kSpan; w += kSpan) {
      const i64 left = w * s.stride_w - s.pad_w;
      const i64 right = left + (kSpan - 1) * s.stride_w + (s.kernel_w - 1) * s.dilation_w;
      for (i64 first = 0; first < kChannels; first += kChunk) {
        const Range channels{first, lesser(first + kChunk, kChannels)};
        const bool inside = left >= 0 && right < s.in_w;
        for_columns<kChannels>(
            channels, [&](i64 c, auto lanes) __attribute__((always_inline)) {
              if (lanes.count == kLanes && inside) {
                sum_span<false>(line, left, c, AllLanes{}, sums + (c - first));
              } else {
                sum_span<true>(line, left, c, lanes, sums + (c - first));
              }
            });
        drain(index * s.out_w + w, lesser(kSpan, s.out_w - w), channels, sums);
      }
    }
  }

  template <bool AtEdge>
  OM2_INLINE void sum_span(const Line& line, i64 left, i64 channel, auto lanes,
                           float* target) const {
    const Shape& s = shape_;
    Vec sums[kSpan];
#pragma GCC unroll 8
    for (int p = 0; p < kSpan; ++p) sums[p] = Vec{};
    const float* const weights = packed_ + Panels{packed_, kTaps * kPanel}.offset(channel / kLanes);
    for (i64 d = line.d.begin; d < line.d.end; ++d) {
#pragma GCC unroll 1
      for (i64 h = line.h.begin; h < line.h.end; ++h) {
        const i64 offset =
            line.offset + d * s.dilation_d * s.x_d + h * s.dilation_h * s.x_h + channel;
#pragma GCC unroll 1
        for (i64 w = 0; w < s.kernel_w; w += kJoined) {
          add_taps<AtEdge>(sums, weights + ((d * s.kernel_h + h) * s.kernel_w + w) * kPanel, offset,
                           left + w * s.dilation_w, lanes);
        }
      }
    }
#pragma GCC unroll 8
    for (int p = 0; p < kSpan; ++p) store(target + p * kChunk, sums[p]);
  }

  template <bool AtEdge>
  OM2_INLINE void add_taps(Vec (&sums)[kSpan], const float* weights, i64 offset, i64 left,
                           auto lanes) const {
    Vec taps[kJoined];
#pragma GCC unroll 8
    for (int t = 0; t < kJoined; ++t) taps[t] = load(weights + t * kPanel);
    offset += left * shape_.x_w;
#pragma GCC unroll 64
    for (int i = 0; i < kLoads; ++i) {
      if (AtEdge && !within(left + i * kLoadStep, shape_.in_w)) continue;
      const Vec input = load(x_ + (offset + i * kLoadStep * shape_.x_w), lanes);
#pragma GCC unroll 8
      for (int t = 0; t < kJoined; ++t) {
        const int p = (i - t) / kPixelStep;
        if (i >= t && (i - t) % kPixelStep == 0 && p < kSpan) {
          sums[p] = multiply_add(input, taps[t], sums[p]);
        }
      }
    }
  }

  OM2_INLINE void drain(i64 pixel, i64 pixels, Range channels, const float* sums) const {
#pragma GCC unroll 1
    for (i64 p = 0; p < pixels; ++p, sums += kChunk) {
      auto row_sink = sink_(i64{0}, pixel + p);
      for_columns<kChannels>(
          channels, [&](i64 c, auto lanes) __attribute__((always_inline)) {
            row_sink(c, load(sums + (c - channels.begin)), lanes);
          });
    }
  }

  Shape shape_;
  const float *x_, *packed_;
  Sink sink_;
  i64 blocks_ = 1;
};

/// Shape and sink are those of conv, with a group for each channel. `packed` is one matrix, whose
/// k counts taps and whose n counts channels.
template <class Shape>
void depthwise(Call call, Shape shape, const float* x, const float* packed, auto sink) {
  if constexpr (Shape::groups != 0) {
    if (shape.batch * shape.out_d * shape.out_h * shape.out_w == 0) return;
    Depthwise(shape, x, packed, sink).run(call);
  }
}

}  // namespace om2::kernels
