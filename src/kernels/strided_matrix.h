// A right-hand matrix that is a run-time tensor: packed into panels, or read in place by one row.
#pragma once

#include "kernels/arithmetic.h"
#include "kernels/tile.h"

namespace om2::kernels {

/// Element (k, n) is at data[k * row + n * column].
struct StridedMatrix {
  const float* data;
  i64 row, column;

  OM2_INLINE StridedMatrix from(i64 k, i64 n) const {
    return {data + k * row + n * column, row, column};
  }
};

/// Copies 4 elements from each of 4 columns that lie `stride` apart into 4 rows of a panel.
OM2_INLINE void transpose_quad(const float* source, i64 stride, float* panel) {
  typedef float Quad __attribute__((vector_size(16), aligned(4)));
  const Quad a = *reinterpret_cast<const Quad*>(source);
  const Quad b = *reinterpret_cast<const Quad*>(source + stride);
  const Quad c = *reinterpret_cast<const Quad*>(source + 2 * stride);
  const Quad d = *reinterpret_cast<const Quad*>(source + 3 * stride);
  const Quad ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const Quad ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Quad cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const Quad cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  *reinterpret_cast<Quad*>(panel) = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
  *reinterpret_cast<Quad*>(panel + kPanel) = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
  *reinterpret_cast<Quad*>(panel + 2 * kPanel) =
      __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
  *reinterpret_cast<Quad*>(panel + 3 * kPanel) =
      __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
}

/// Fills one panel from `width` columns of any strides.
inline void gather_panel(StridedMatrix b, i64 depth, i64 width, float* panel) {
  if (width < kPanel) __builtin_memset(panel, 0, depth * kPanel * sizeof(float));
  const i64 quad_depth = b.row == 1 ? depth / 4 * 4 : 0, quad_width = width / 4 * 4;
  for (i64 n = 0; n < quad_width; n += 4) {
    for (i64 k = 0; k < quad_depth; k += 4) {
      transpose_quad(b.data + n * b.column + k, b.column, panel + k * kPanel + n);
    }
  }
  for (i64 n = 0; n < width; ++n) {
    for (i64 k = n < quad_width ? quad_depth : 0; k < depth; ++k) {
      panel[k * kPanel + n] = b.data[k * b.row + n * b.column];
    }
  }
}

/// Packs `depth` rows and `width` columns into `target`, with zeros to fill the last panel.
[[gnu::noinline]] inline Panels pack_panels(StridedMatrix b, i64 depth, i64 width, float* target) {
  const i64 copied = b.column == 1 ? width / kPanel * kPanel : 0;
  for (i64 k = 0; k < depth && copied != 0; ++k) {
    for (i64 n = 0; n < copied; n += kPanel) {
#pragma GCC unroll 4
      for (int lane = 0; lane < kPanel; lane += kLanes) {
        store(target + n * depth + k * kPanel + lane, load(b.data + k * b.row + n + lane));
      }
    }
  }
  for (i64 n = copied; n < width; n += kPanel) {
    gather_panel(b.from(0, n), depth, lesser(kPanel, width - n), target + n * depth);
  }
  return {target, depth * kPanel};
}

/// sums += a * b, for rows of b that are contiguous. Reads four of them at a time from end to end.
inline void add_scaled_rows(const float* a, StridedMatrix b, i64 depth, i64 width, float* sums) {
  i64 k = 0;
  for (; k + 4 <= depth; k += 4) {
    const float* const rows = b.data + k * b.row;
    const Vec factors[] = {splat(a[k]), splat(a[k + 1]), splat(a[k + 2]), splat(a[k + 3])};
    for_vectors(0, width, [&](i64 n, auto lanes) {
      Vec sum = load(sums + n);
#pragma GCC unroll 4
      for (int r = 0; r < 4; ++r) {
        sum = multiply_add(factors[r], load(rows + r * b.row + n, lanes), sum);
      }
      store(sums + n, sum);
    });
  }
  for (; k < depth; ++k) {
    for_vectors(0, width, [&](i64 n, auto lanes) {
      const Vec row = load(b.data + k * b.row + n, lanes);
      store(sums + n, multiply_add(splat(a[k]), row, load(sums + n)));
    });
  }
}

/// sums = a * b, for columns of b that are contiguous. May write three sums past the last.
inline void dot_columns(const float* a, StridedMatrix b, i64 depth, i64 width, float* sums) {
  for (i64 n = 0; n < width; n += 4) {
    Vec dots[4] = {};
    const float* columns[4];
#pragma GCC unroll 4
    for (int c = 0; c < 4; ++c) columns[c] = b.data + lesser(n + c, width - 1) * b.column;
    for_vectors(0, depth, [&](i64 k, auto lanes) {
      const Vec factors = load(a + k, lanes);
#pragma GCC unroll 4
      for (int c = 0; c < 4; ++c) {
        dots[c] = multiply_add(factors, load(columns[c] + k, lanes), dots[c]);
      }
    });
#pragma GCC unroll 4
    for (int c = 0; c < 4; ++c) sums[n + c] = reduce_add(dots[c]);
  }
}

/// sums = a * b for one row `a`, where packing would cost more than the product. `sums` holds
/// whole vectors. The order of a sum depends on the strides and the depth alone.
[[gnu::noinline]] inline void row_times_matrix(const float* a, StridedMatrix b, i64 depth,
                                               i64 width, float* sums) {
  for (i64 n = 0; n < width; n += kLanes) store(sums + n, Vec{});
  if (b.row == 1) return dot_columns(a, b, depth, width, sums);
  if (b.column == 1) return add_scaled_rows(a, b, depth, width, sums);
  for (i64 k = 0; k < depth; ++k) {
    for (i64 n = 0; n < width; ++n) sums[n] += a[k] * b.data[k * b.row + n * b.column];
  }
}

}  // namespace om2::kernels
