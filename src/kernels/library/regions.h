// Pooling over regions of interest. Images are [batch, height, width, channels], and the output is
// [region, row, column, channels]. A region is left, top, right and bottom, in pixels, and
// `sources` holds a valid image number for each.
#pragma once

#include "kernels/call.h"
#include "kernels/elements.h"

namespace om2::kernels {

/// The points at which one bin of a region is sampled, along one axis.
template <class Number>
struct BinSamples {
  Number start;
  Number size;
  Number count;
  i64 extent;
  i64 first = 0;  // Those outside [first, last) lie outside the image.
  i64 last = 0;

  BinSamples(Number from, Number length, i64 bin, i64 bins, i64 ratio, i64 pixels)
      : start(from + static_cast<Number>(bin) * (length / static_cast<Number>(bins))),
        size(length / static_cast<Number>(bins)),
        count(ratio > 0 ? static_cast<Number>(ratio) : max(ceil(size), Number{0})),
        extent(pixels) {
    last = lesser(I64::from(count), i64{1} << 40);
    if (ratio > 0 || last <= 1) return;
    // These are over half a pixel apart, so a huge region takes no longer than the image.
    first = greater(I64::from(min((-2 - start) * count / size, static_cast<Number>(last))), 0);
    last = lesser(last, first + 2 * extent + 8);
  }

  /// The two pixels about a sample; both weights are zero outside the image.
  struct Pair {
    i64 pixels[2];
    Number weights[2];
  };

  Pair around(i64 sample) const {
    const Number at = start + (static_cast<Number>(sample) + Number{0.5}) * size / count;
    if (!(at >= -1 && at <= static_cast<Number>(extent))) return {};
    const i64 low = lesser(I64::from(max(at, Number{0})), extent - 1);
    const Number fraction = low == extent - 1 ? 0 : max(at, Number{0}) - static_cast<Number>(low);
    return {{low, lesser(low + 1, extent - 1)}, {1 - fraction, fraction}};
  }
};

/// Calls `pool(region, row, column, image, bin)` for each bin, with the addresses of its elements.
template <class T, class Pool>
void for_each_bin(Call call, const void* x, const void* sources, void* y, i64 regions, i64 rows,
                  i64 columns, i64 pixels, i64 channels, const Pool& pool) {
  using Number = typename T::Value;
  parallel(call, regions * rows * columns, 8 * channels + 100, 0, [=](i64 begin, i64 end, void*) {
    for (i64 bin = begin; bin < end; ++bin) {
      const i64 region = bin / (rows * columns);
      const Number* image =
          static_cast<const Number*>(x) + I64::read(sources, region) * pixels * channels;
      pool(region, bin / columns % rows, bin % columns, image,
           static_cast<Number*>(y) + bin * channels);
    }
  });
}

/// out = combine(out, weight * pixel), for each channel.
template <class Number, class Combine>
OM2_INLINE void take_pixel(Number* out, const Number* pixel, Number weight, i64 channels,
                           const Combine& combine) {
  i64 c = 0;
  if constexpr (__is_same(Number, float)) {
    for (; c + kLanes <= channels; c += kLanes) {
      write_as(out + c, 0, combine(read_as<Vec>(out + c, 0), weight * read_as<Vec>(pixel + c, 0)));
    }
  }
  for (; c < channels; ++c) out[c] = combine(out[c], weight * pixel[c]);
}

inline constexpr auto kSum = [](auto a, auto b) { return a + b; };
inline constexpr auto kLarger = [](auto a, auto b) { return max(a, b); };

template <class T>
void align_regions(Call call, const void* x, const void* boxes, const void* sources, void* y,
                   i64 regions, i64 rows, i64 columns, i64 height, i64 width, i64 channels,
                   i64 ratio, i64 takes_largest) {
  using Number = typename T::Value;
  const auto pool = [=](i64 region, i64 row, i64 column, const Number* image, Number* out) {
    const auto edge = [&](i64 which) { return T::read(boxes, 4 * region + which); };
    const BinSamples<Number> across(edge(0), edge(2) - edge(0), column, columns, ratio, width);
    const BinSamples<Number> down(edge(1), edge(3) - edge(1), row, rows, ratio, height);
    const Number count = down.count * across.count;
    const auto visited =
        static_cast<Number>((down.last - down.first) * (across.last - across.first));
    const bool zero_counts = takes_largest == 0 || visited == 0 || visited < count;
    for (i64 c = 0; c < channels; ++c) out[c] = zero_counts ? 0 : -__builtin_inff();
    for (i64 i = down.first; i < down.last; ++i) {
      const auto ys = down.around(i);
      for (i64 j = across.first; j < across.last; ++j) {
        const auto xs = across.around(j);
        for (int corner = 0; corner < 4; ++corner) {
          const Number* pixel =
              image + (ys.pixels[corner / 2] * width + xs.pixels[corner % 2]) * channels;
          const Number weight = ys.weights[corner / 2] * xs.weights[corner % 2];
          if (takes_largest != 0) {
            take_pixel(out, pixel, weight, channels, kLarger);
          } else if (weight != 0) {
            take_pixel(out, pixel, weight / count, channels, kSum);
          }
        }
      }
    }
  };
  for_each_bin<T>(call, x, sources, y, regions, rows, columns, height * width, channels, pool);
}

/// Here a region includes its right and bottom edges. An empty bin gives zeros.
template <class T>
void max_pool_regions(Call call, const void* x, const void* boxes, const void* sources, void* y,
                      i64 regions, i64 rows, i64 columns, i64 height, i64 width, i64 channels) {
  using Number = typename T::Value;
  const auto pool = [=](i64 region, i64 row, i64 column, const Number* image, Number* out) {
    const auto bound = [&](i64 axis, i64 bin, i64 bins, i64 extent, bool is_end) {
      const Number from = T::read(boxes, 4 * region + axis);
      const Number length = max(T::read(boxes, 4 * region + axis + 2) - from + 1, Number{1});
      const Number offset =
          static_cast<Number>(bin + (is_end ? 1 : 0)) * (length / static_cast<Number>(bins));
      return greater(lesser(I64::from(from + (is_end ? ceil(offset) : floor(offset))), extent), 0);
    };
    const i64 left = bound(0, column, columns, width, false);
    const i64 right = bound(0, column, columns, width, true);
    const i64 top = bound(1, row, rows, height, false);
    const i64 bottom = bound(1, row, rows, height, true);
    for (i64 c = 0; c < channels; ++c)
      out[c] = left < right && top < bottom ? -__builtin_inff() : 0;
    for (i64 i = top; i < bottom; ++i) {
      for (i64 j = left; j < right; ++j) {
        take_pixel(out, image + (i * width + j) * channels, Number{1}, channels, kLarger);
      }
    }
  };
  for_each_bin<T>(call, x, sources, y, regions, rows, columns, height * width, channels, pool);
}

}  // namespace om2::kernels
