// Convolution over channels-last tensors, as a matrix product whose rows are pixels. The tile reads
// the input in place, through a pointer for each pixel and tap, so borders cost nothing extra.
#pragma once

#include "kernels/product.h"

namespace om2::kernels {

alignas(64) inline constexpr float kZeroRun[kMaxBlockDepth] = {};

/// The rows of A: for each output pixel, the input under the kernel.
template <class Shape>
class Patches {
 public:
  OM2_INLINE Patches(Shape shape, const float* x) : shape_(shape), x_(x) {}

  OM2_INLINE i64 scratch_bytes(i64 depth) const {
    return runs_bytes(depth) + (joins_taps() ? kTileRows * depth * 4 : 0);
  }

  OM2_INLINE void describe(Tile& tile, i64 group, Range rows, Range depths, char* scratch) const {
    Window windows[kTileRows];
    const bool inside = find_windows(windows, group, rows);
    auto* const copies = reinterpret_cast<float*>(scratch);
    const i64 copies_size = joins_taps() ? kTileRows * depths.size() : 0;
    Run* run = reinterpret_cast<Run*>(copies + copies_size);
    tile.runs = run;
    for (i64 k = depths.begin; k < depths.end; k += run->length, ++run) {
      const i64 skipped = k % run_length();
      const Window tap = tap_of(k / run_length() * taps_per_run(), skipped);
      const i64 length = lesser(run_length() - skipped, depths.end - k);
      run->length = length;
      if (inside) {
#pragma GCC unroll 8
        for (int r = 0; r < kTileRows; ++r) run->rows[r] = x_ + (windows[r].offset + tap.offset);
        continue;
      }
      for (int r = 0; r < kTileRows; ++r) {
        run->rows[r] = padded_run(windows[r], tap, {skipped, skipped + length},
                                  copies + r * depths.size() + (k - depths.begin));
      }
    }
    tile.run_count = run - tile.runs;
  }

 private:
  /// A position in the padded input, or a step from one.
  struct Window {
    i64 d, h, w, offset;
  };

  /// With few channels, a run is a whole line of the kernel, if the input has that in one piece.
  OM2_INLINE bool joins_taps() const {
    return shape_.in_channels < 16 && shape_.kernel_w > 1 && shape_.dilation_w == 1 &&
           shape_.x_w == shape_.in_channels;
  }
  OM2_INLINE i64 taps_per_run() const { return joins_taps() ? shape_.kernel_w : 1; }
  OM2_INLINE i64 run_length() const { return greater(taps_per_run() * shape_.in_channels, 1); }
  OM2_INLINE i64 runs_bytes(i64 depth) const {
    return round_up((depth / run_length() + 2) * i64{sizeof(Run)}, 64);
  }

  /// Returns whether no window touches the padding.
  OM2_INLINE bool find_windows(Window* windows, i64 group, Range rows) const {
    const Shape& s = shape_;
    i64 w = rows.begin % s.out_w, line = rows.begin / s.out_w;
    Window start = line_start(line, group);
    bool inside = true;
    for (int r = 0; r < kTileRows; ++r) {
      const i64 left = w * s.stride_w - s.pad_w;
      windows[r] = {start.d, start.h, left, start.offset + left * s.x_w};
      inside &= start.d >= 0 && start.d + (s.kernel_d - 1) * s.dilation_d < s.in_d &&
                start.h >= 0 && start.h + (s.kernel_h - 1) * s.dilation_h < s.in_h && left >= 0 &&
                left + (s.kernel_w - 1) * s.dilation_w < s.in_w;
      if (r + 1 < rows.size() && ++w == s.out_w) {
        w = 0;
        start = line_start(++line, group);
      }
    }
    return inside;
  }

  OM2_INLINE Window line_start(i64 line, i64 group) const {
    const Shape& s = shape_;
    const i64 plane = line / s.out_h;
    const i64 d = plane % s.out_d * s.stride_d - s.pad_d, h = line % s.out_h * s.stride_h - s.pad_h;
    return {d, h, 0, plane / s.out_d * s.x_batch + d * s.x_d + h * s.x_h + group * s.in_channels};
  }

  OM2_INLINE Window tap_of(u64 tap, i64 skipped) const {
    const Shape& s = shape_;
    const i64 d = s.kernel_d == 1 ? 0 : tap / s.kernel_w / s.kernel_h * s.dilation_d;
    const i64 h = tap / s.kernel_w % s.kernel_h * s.dilation_h;
    const i64 w = tap % s.kernel_w * s.dilation_w;
    return {d, h, w, d * s.x_d + h * s.x_h + w * s.x_w + skipped};
  }

  /// The `part` of a run that may lie in the padding. If only some of it does, it goes to `copy`.
  OM2_INLINE const float* padded_run(const Window& window, const Window& tap, Range part,
                                     float* copy) const {
    const Shape& s = shape_;
    const i64 w = window.w + tap.w, offset = window.offset + tap.offset;
    if (!within(window.d + tap.d, s.in_d) || !within(window.h + tap.h, s.in_h)) return kZeroRun;
    if (w >= 0 && w + taps_per_run() <= s.in_w) return x_ + offset;
    if (!joins_taps()) return kZeroRun;
    for (i64 i = 0; i < part.size(); ++i) {
      const bool real = within(w * s.in_channels + part.begin + i, s.in_w * s.in_channels);
      copy[i] = real ? x_[offset + i] : 0.0F;
    }
    return copy;
  }

  Shape shape_;
  const float* x_;
};

/// Shape: batch, groups, in_channels and out_channels (of one group), and for each of d, h and w:
/// in_, out_, kernel_, stride_, dilation_, pad_ (the leading one, which may be negative) and x_
/// (the input's stride, as is x_batch). Channels, kernel, stride and dilation are constants.
/// `packed` has a matrix for each group, in which k counts taps and then channels.
/// The sink's row is the pixel, counted over the whole batch, and its column the channel; with
/// groups, that need not be a multiple of kLanes.
template <class Shape>
void conv(Call call, Shape shape, const float* x, const float* packed, auto sink) {
  constexpr i64 kM = fixed_product(OM2_FIXED(Shape, batch), OM2_FIXED(Shape, out_d),
                                   OM2_FIXED(Shape, out_h), OM2_FIXED(Shape, out_w));
  constexpr i64 kN = Shape::out_channels;
  constexpr i64 kK = Shape::kernel_d * Shape::kernel_h * Shape::kernel_w * Shape::in_channels;
  const i64 pixels = shape.batch * shape.out_d * shape.out_h * shape.out_w;
  const auto matrix_of = [packed](i64 group) { return packed + group * round_up(kN, kPanel) * kK; };
  const auto group_sink = [sink](i64 group, i64 pixel) OM2_INLINE_LAMBDA {
    const i64 first = Shape::groups == 1 ? 0 : group * kN;
    return [first, row_sink = sink(i64{0}, pixel)](i64 channel, Vec sum, auto lanes)
               OM2_INLINE_LAMBDA { row_sink(first + channel, sum, lanes); };
  };
  multiply(call, ProductSize<kM, kN, kK>{shape.groups, {pixels}, {kN}, {kK}},
           Patches<Shape>(shape, x), PackedMatrix<decltype(matrix_of)>{matrix_of, kK}, group_sink);
}

}  // namespace om2::kernels
