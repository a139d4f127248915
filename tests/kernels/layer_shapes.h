// Shapes as the code generator writes them, with extents either fixed or open, and packed weights.
#pragma once

#include "kernels/tile.h"

namespace om2::kernels::test {

struct OpenMatmul {
  i64 batch, m, n, k, a_row, b_row, b_col;
};

// NOLINTBEGIN(readability-identifier-naming): a constant stands in for a plain member.
template <OpenMatmul S>
struct FixedMatmul {
  static constexpr i64 batch = S.batch, m = S.m, n = S.n, k = S.k;
  static constexpr i64 a_row = S.a_row, b_row = S.b_row, b_col = S.b_col;
};

struct OpenAttention {
  i64 batch, m, t, depth, value_depth, q_row, k_row, k_col, v_row;
};

template <OpenAttention S>
struct FixedAttention {
  static constexpr i64 batch = S.batch, m = S.m, t = S.t;
  static constexpr i64 depth = S.depth, value_depth = S.value_depth;
  static constexpr i64 q_row = S.q_row, k_row = S.k_row, k_col = S.k_col, v_row = S.v_row;
};

struct Axes {
  i64 d, h, w;
};

/// What a convolution's kernel always knows.
struct Filter {
  i64 groups = 1, in_channels = 1, out_channels = 1;
  Axes kernel, stride{1, 1, 1}, dilation{1, 1, 1};
};

/// What it may know. Pads are the same on both sides; `gap` floats lie between input pixels.
struct Image {
  i64 batch = 1;
  Axes size, pad{0, 0, 0};
  i64 gap = 0;
};

template <Filter F>
struct FilterShape {
  static constexpr i64 groups = F.groups;
  static constexpr i64 in_channels = F.in_channels, out_channels = F.out_channels;
  static constexpr i64 kernel_d = F.kernel.d, kernel_h = F.kernel.h, kernel_w = F.kernel.w;
  static constexpr i64 stride_d = F.stride.d, stride_h = F.stride.h, stride_w = F.stride.w;
  static constexpr i64 dilation_d = F.dilation.d, dilation_h = F.dilation.h;
  static constexpr i64 dilation_w = F.dilation.w;
};

struct Geometry {
  i64 batch, in_d, in_h, in_w, out_d, out_h, out_w, pad_d, pad_h, pad_w, x_batch, x_d, x_h, x_w;

  constexpr i64 pixels() const { return batch * out_d * out_h * out_w; }
};

constexpr Geometry geometry(const Filter& f, const Image& x) {
  const auto out = [&](i64 Axes::*axis) {
    const i64 room = x.size.*axis + 2 * x.pad.*axis - (f.kernel.*axis - 1) * f.dilation.*axis;
    return ceil_div(greater(room, 0), f.stride.*axis);
  };
  const i64 x_w = f.groups * f.in_channels + x.gap, x_h = x_w * x.size.w, x_d = x_h * x.size.h;
  return {x.batch, x.size.d, x.size.h, x.size.w,       out(&Axes::d), out(&Axes::h), out(&Axes::w),
          x.pad.d, x.pad.h,  x.pad.w,  x_d * x.size.d, x_d,           x_h,           x_w};
}

template <Filter F>
struct OpenConv : FilterShape<F>, Geometry {};

template <Filter F, Image X>
struct FixedConv : FilterShape<F> {
  static constexpr Geometry kAll = geometry(F, X);
  static constexpr i64 batch = kAll.batch, in_d = kAll.in_d, in_h = kAll.in_h, in_w = kAll.in_w;
  static constexpr i64 out_d = kAll.out_d, out_h = kAll.out_h, out_w = kAll.out_w;
  static constexpr i64 pad_d = kAll.pad_d, pad_h = kAll.pad_h, pad_w = kAll.pad_w;
  static constexpr i64 x_batch = kAll.x_batch, x_d = kAll.x_d, x_h = kAll.x_h, x_w = kAll.x_w;
};
// NOLINTEND(readability-identifier-naming)

constexpr i64 packed_size(i64 k, i64 n) { return round_up(n, kPanel) * k; }

/// Where element (row, column) of a packed matrix of k rows is.
constexpr i64 packed_index(i64 k, i64 row, i64 column) {
  return (column / kPanel * k + row) * kPanel + column % kPanel;
}

}  // namespace om2::kernels::test
