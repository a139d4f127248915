// Winograd's 3x3 convolution. A block transforms the inputs of a few patches, multiplies them by a
// matrix for each point, and transforms the sums back, all within the thread's scratch.
#pragma once

#include "kernels/conv_choice.h"
#include "kernels/product.h"

namespace om2::kernels {

/// One axis of the input transform.
template <int Side>
OM2_INLINE void to_points(const Vec (&d)[Side + 2], float* target, i64 stride) {
  if constexpr (Side == 2) {
    store(target, d[2] - d[0]);
    store(target + stride, d[2] + d[1]);
    store(target + 2 * stride, d[2] - d[1]);
    store(target + 3 * stride, d[3] - d[1]);
  } else {
    constexpr float kA = kWinogradNear, kB = kWinogradFar;
    const Vec product = splat(kA * kA * kB * kB), sum = splat(-kA * kA - kB * kB);
    const Vec near_even = multiply_add(d[2], splat(-kB * kB), d[4]);
    const Vec near_odd = multiply_add(d[1], splat(-kB * kB), d[3]);
    const Vec far_even = multiply_add(d[2], splat(-kA * kA), d[4]);
    const Vec far_odd = multiply_add(d[1], splat(-kA * kA), d[3]);
    store(target, multiply_add(d[0], product, multiply_add(d[2], sum, d[4])));
    store(target + stride, multiply_add(near_odd, splat(kA), near_even));
    store(target + 2 * stride, multiply_add(near_odd, splat(-kA), near_even));
    store(target + 3 * stride, multiply_add(far_odd, splat(kB), far_even));
    store(target + 4 * stride, multiply_add(far_odd, splat(-kB), far_even));
    store(target + 5 * stride, multiply_add(d[1], product, multiply_add(d[3], sum, d[5])));
  }
}

/// One axis of the output transform.
template <int Side>
OM2_INLINE void from_points(const float* source, i64 step, float* target, i64 stride) {
  const Vec first = load(source), last = load(source + (Side + 1) * step);
  const Vec near_even = load(source + step) + load(source + 2 * step);
  const Vec near_odd = load(source + step) - load(source + 2 * step);
  if constexpr (Side == 2) {
    store(target, first + near_even);
    store(target + stride, near_odd + last);
  } else {
    constexpr float kA = kWinogradNear, kB = kWinogradFar;
    const Vec far_even = load(source + 3 * step) + load(source + 4 * step);
    const Vec far_odd = load(source + 3 * step) - load(source + 4 * step);
    const Vec near_cubed = multiply_add(near_odd, splat(kA * kA * kA), last);
    store(target, first + near_even + far_even);
    store(target + stride, multiply_add(far_odd, splat(kB), near_odd * kA));
    store(target + 2 * stride, multiply_add(far_even, splat(kB * kB), near_even * (kA * kA)));
    store(target + 3 * stride, multiply_add(far_odd, splat(kB * kB * kB), near_cubed));
  }
}

/// Transforms all channels of one patch. `pixels` are its inputs, line by line, or null in the
/// padding. The points go `stride` apart.
template <int Side, bool WholeVectors>
[[gnu::noinline]] void transform_patch(const float* const* pixels, i64 channels, float* target,
                                       i64 stride) {
  constexpr int kSpan = Side + 2;
  for_columns<WholeVectors ? kLanes : kOpen>({0, channels}, [&](i64 c, auto lanes) {
    alignas(64) float half[kSpan * kSpan * kLanes];
    Vec line[kSpan];
#pragma GCC unroll 1
    for (int h = 0; h < kSpan; ++h) {
#pragma GCC unroll 6
      for (int w = 0; w < kSpan; ++w) {
        const float* const pixel = pixels[h * kSpan + w];
        line[w] = pixel != nullptr ? load(pixel + c, lanes) : Vec{};
      }
      to_points<Side>(line, half + h * kLanes, kSpan * kLanes);
    }
#pragma GCC unroll 1
    for (int w = 0; w < kSpan; ++w) {
#pragma GCC unroll 6
      for (int h = 0; h < kSpan; ++h) line[h] = load(half + (w * kSpan + h) * kLanes);
      to_points<Side>(line, target + w * stride + c, kSpan * stride);
    }
  });
}

constexpr i64 kWinogradColumns = 2 * kColumnUnit;

/// Turns `columns` sums at each point, `stride` apart, into pixels of kWinogradColumns floats.
template <int Side>
[[gnu::noinline]] void restore_patch(const float* sums, i64 stride, i64 columns, float* pixels) {
  constexpr int kSpan = Side + 2;
  for (i64 c = 0; c < columns; c += kLanes) {
    alignas(64) float half[Side * kSpan * kLanes];
#pragma GCC unroll 1
    for (int h = 0; h < kSpan; ++h) {
      from_points<Side>(sums + h * kSpan * stride + c, stride, half + h * kLanes, kSpan * kLanes);
    }
#pragma GCC unroll 4
    for (int w = 0; w < Side; ++w) {
      from_points<Side>(half + w * kSpan * kLanes, kLanes, pixels + w * kWinogradColumns + c,
                        Side * kWinogradColumns);
    }
  }
}

template <int Side, class Shape, class Sink>
class Winograd {
 public:
  OM2_INLINE Winograd(Shape shape, const float* x, const float* packed, Sink sink)
      : shape_(shape), x_(x), packed_(packed), sink_(sink) {}

  OM2_INLINE void run(Call call) {
    // Blocks of patches read the weights again, and blocks of columns transform the input again.
    // Both cost much, so there are few.
    constexpr i64 kMinTiles = 3, kInputsInL2 = 48 * 1024;
    constexpr i64 kMaxTiles =
        greater(kInputsInL2 / (kPoints * kTileRows * kInputRow), kMinTiles + 2);
    const i64 cycles = kPoints * product_cycles(patches(), kN, kK + 8);
    const i64 wanted = lesser(wanted_blocks(call->threads, cycles), 2 * i64{call->threads});
    const i64 fewest = ceil_div(tiles(), lesser(kMaxTiles, 8));
    row_blocks_ = greater(fewest, lesser(round_up(fewest, wanted), tiles() / kMinTiles));
    column_blocks_ = lesser(ceil_div(wanted, row_blocks_), kChunks);
    const i64 blocks = row_blocks_ * column_blocks_;
    parallel(call, blocks, cycles / blocks, kPoints * (input_stride() + sums_stride()) * 4, *this);
  }

  OM2_INLINE void operator()(i64 begin, i64 end, void* scratch) const {
    auto* const inputs = static_cast<float*>(scratch);
    float* const sums = inputs + kPoints * input_stride();
    const EvenSplit rows_of = tile_rows(patches());
    for (i64 block = begin; block < end; ++block) {
      const Range tile_range = EvenSplit(tiles(), row_blocks_)[block / column_blocks_];
      const Range rows{rows_of[tile_range.begin].begin, rows_of[tile_range.end - 1].end};
      if (block == begin || block % column_blocks_ == 0) transform(rows, inputs);
      const Range chunks = EvenSplit(kChunks, column_blocks_)[block % column_blocks_];
      for (i64 chunk = chunks.begin; chunk < chunks.end; ++chunk) {
        const Range columns{chunk * kWinogradColumns, lesser((chunk + 1) * kWinogradColumns, kN)};
        multiply_points(tile_range, columns, inputs, sums);
        restore(rows, columns, sums);
      }
    }
  }

 private:
  static constexpr int kSpan = Side + 2;
  static constexpr i64 kPoints = winograd_points(Side);
  static constexpr i64 kK = Shape::in_channels, kN = Shape::out_channels;
  static constexpr i64 kChunks = ceil_div(kN, kWinogradColumns);
  static constexpr i64 kInputRow = round_up(kK, kPanel);
  static constexpr i64 kSumsRow = lesser(round_up(kN, kPanel), kWinogradColumns);
  static constexpr i64 kHeight = OM2_FIXED(Shape, out_h), kWidth = OM2_FIXED(Shape, out_w);
  static constexpr i64 kPatches =
      fixed_product(OM2_FIXED(Shape, batch), kHeight == kOpen ? kOpen : ceil_div(kHeight, Side),
                    kWidth == kOpen ? kOpen : ceil_div(kWidth, Side));

  /// The first output pixel of a patch.
  struct Corner {
    i64 batch, h, w;
  };

  OM2_INLINE i64 down() const { return ceil_div(shape_.out_h, Side); }
  OM2_INLINE i64 across() const { return ceil_div(shape_.out_w, Side); }
  OM2_INLINE i64 patches() const { return shape_.batch * down() * across(); }
  OM2_INLINE i64 tiles() const { return ceil_div(patches(), kTileRows); }
  OM2_INLINE Corner corner(i64 patch) const {
    const i64 line = patch / across();
    return {line / down(), line % down() * Side, patch % across() * Side};
  }

  /// From one point to the next: an odd number of cache lines, so that they share no set.
  OM2_INLINE i64 input_stride() const {
    return (ceil_div(tiles(), row_blocks_) * kTileRows * kInputRow) | kPanel;
  }
  OM2_INLINE i64 sums_stride() const {
    const i64 before_last = (ceil_div(tiles(), row_blocks_) - 1) * kTileRows * kSumsRow;
    return (before_last + tile_sums_size(kSumsRow)) | kPanel;
  }

  OM2_INLINE void transform(Range rows, float* inputs) const {
    const Shape& s = shape_;
    const i64 stride = input_stride();
    for (i64 patch = rows.begin; patch < rows.end; ++patch, inputs += kInputRow) {
      const Corner at = corner(patch);
      const float* pixels[kPoints];
      for (int line = 0; line < kSpan; ++line) {
        const i64 h = at.h - s.pad_h + line;
#pragma GCC unroll 6
        for (int i = 0; i < kSpan; ++i) {
          const i64 w = at.w - s.pad_w + i;
          pixels[line * kSpan + i] = within(h, s.in_h) && within(w, s.in_w)
                                         ? x_ + (at.batch * s.x_batch + h * s.x_h + w * s.x_w)
                                         : nullptr;
        }
      }
      transform_patch<Side, kK % kLanes == 0>(pixels, kK, inputs, stride);
    }
  }

  /// A low tile writes rows of the next one, which therefore comes later.
  OM2_INLINE void multiply_points(Range tile_range, Range columns, const float* inputs,
                                  float* sums) const {
    constexpr i64 kMatrix = round_up(kN, kPanel) * kK;
    const EvenSplit rows_of = tile_rows(patches());
    const i64 first = rows_of[tile_range.begin].begin;
    const i64 inputs_apart = input_stride(), sums_apart = sums_stride();
    const i64 next_chunk = (columns.end == kN ? 0 : columns.end) - columns.begin;
    Run run;
    Tile tile{&run, 1, {packed_ + columns.begin * kK, kK * kPanel}, nullptr, kSumsRow};
    for (i64 point = 0; point < kPoints; ++point, tile.b.data += kMatrix) {
      const i64 ahead = point + 1 < kPoints ? kMatrix : next_chunk * kK - point * kMatrix;
      Prefetcher prefetcher(ahead, kK, tile_range.size());
      for (i64 index = tile_range.begin; index < tile_range.end; ++index) {
        const Range rows = rows_of[index];
        set_run(run, inputs + point * inputs_apart + (rows.begin - first) * kInputRow, kInputRow,
                rows.size(), kK);
        tile.sums = sums + point * sums_apart + (rows.begin - first) * kSumsRow;
        prefetcher.aim(tile);
        multiply_tile<kPatches, kN>(tile, rows.size(), columns.size());
      }
    }
  }

  OM2_INLINE void restore(Range rows, Range columns, const float* sums) const {
    const Shape& s = shape_;
    const i64 stride = sums_stride();
    for (i64 patch = rows.begin; patch < rows.end; ++patch, sums += kSumsRow) {
      alignas(64) float pixels[Side * Side * kWinogradColumns];
      restore_patch<Side>(sums, stride, columns.size(), pixels);
      const Corner at = corner(patch);
      const i64 height = lesser(Side, s.out_h - at.h), width = lesser(Side, s.out_w - at.w);
#pragma GCC unroll 1
      for (i64 h = 0; h < height; ++h) {
#pragma GCC unroll 1
        for (i64 w = 0; w < width; ++w) {
          const float* const pixel = pixels + (h * Side + w) * kWinogradColumns;
          auto row_sink = sink_(i64{0}, (at.batch * s.out_h + at.h + h) * s.out_w + at.w + w);
          for_columns<kN>(columns, [&](i64 c, auto lanes) OM2_INLINE_LAMBDA {
            row_sink(c, load(pixel + (c - columns.begin)), lanes);
          });
        }
      }
    }
  }

  Shape shape_;
  const float *x_, *packed_;
  Sink sink_;
  i64 row_blocks_ = 1, column_blocks_ = 1;
};

/// Shape and sink are those of conv, for a shape that winograd_side takes; `packed` comes from
/// winograd_weights. An infinite or NaN input can make its whole patch of outputs NaN.
template <int Side, class Shape>
void winograd(Call call, Shape shape, const float* x, const float* packed, auto sink) {
  static_assert((Side == 2 || Side == 4) && Shape::groups == 1 && Shape::kernel_d == 1);
  static_assert(Shape::kernel_h == 3 && Shape::stride_h == 1 && Shape::dilation_h == 1);
  static_assert(Shape::kernel_w == 3 && Shape::stride_w == 1 && Shape::dilation_w == 1);
  if (shape.batch * shape.out_h * shape.out_w == 0) return;
  Winograd<Side, Shape, decltype(sink)>(shape, x, packed, sink).run(call);
}

}  // namespace om2::kernels
