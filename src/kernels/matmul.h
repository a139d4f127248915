// Batches of float32 matrix products. product.h says what a sink is.
#pragma once

#include "kernels/product.h"
#include "kernels/strided_matrix.h"

namespace om2::kernels {

/// A, with rows that are contiguous.
template <class Shape, class MatrixOf>
struct MatrixRows {
  Shape shape;
  MatrixOf matrix_of;

  static constexpr i64 scratch_bytes(i64) { return round_up(sizeof(Run), 64); }
  OM2_INLINE void describe(Tile& tile, i64 batch, Range rows, Range depths, void* scratch) const {
    Run* const run = static_cast<Run*>(scratch);
    set_run(*run, matrix_of(batch) + rows.begin * shape.a_row + depths.begin, shape.a_row,
            rows.size(), depths.size());
    tile.runs = run;
    tile.run_count = 1;
  }
};

/// B, packed a block at a time.
template <class Shape, class MatrixOf>
struct UnpackedMatrix {
  Shape shape;
  MatrixOf matrix_of;

  static constexpr i64 scratch_bytes(i64 depth, i64 columns) { return depth * columns * 4; }
  OM2_INLINE Panels panels(i64 batch, Range depths, Range columns, void* scratch) const {
    const StridedMatrix b{matrix_of(batch), shape.b_row, shape.b_col};
    return pack_panels(b.from(depths.begin, columns.begin), depths.size(), columns.size(),
                       static_cast<float*>(scratch));
  }
  static constexpr i64 distance(Panels, i64, i64, i64) { return 0; }
};

template <class Shape>
OM2_INLINE auto matmul_size(Shape shape) {
  constexpr i64 kM = OM2_FIXED(Shape, m), kN = OM2_FIXED(Shape, n), kK = OM2_FIXED(Shape, k);
  return ProductSize<kM, kN, kK>{shape.batch, {shape.m}, {shape.n}, {shape.k}};
}

/// A[m, k] times packed weights. Shape: batch, m, n, k, a_row.
/// `a_of(batch)` and `b_of(batch)` give the matrices.
template <class Shape, class AOf, class BOf>
void matmul_packed(Call call, Shape shape, AOf a_of, BOf b_of, auto sink) {
  multiply(call, matmul_size(shape), MatrixRows<Shape, AOf>{shape, a_of},
           PackedMatrix<BOf>{b_of, shape.k}, sink);
}

/// matmul where m is 1.
template <class Shape>
void matmul_one_row(Call call, Shape shape, auto a_of, auto b_of, auto sink) {
  constexpr i64 kMaxColumns = 2048;  // Their sums stay in L1.
  if (shape.batch == 0 || shape.n == 0) return;
  const i64 cycles = product_cycles(1, shape.n, shape.k);
  const i64 parts = ceil_div(wanted_blocks(call->threads, shape.batch * cycles), shape.batch);
  const i64 width = lesser(round_up(ceil_div(shape.n, parts), 4 * kPanel), kMaxColumns);
  const i64 blocks = ceil_div(shape.n, width);
  const auto work = [=](i64 begin, i64 end, void* scratch) {
    constexpr i64 kN = OM2_FIXED(Shape, n);
    auto* const sums = static_cast<float*>(scratch);
    for (i64 block = begin; block < end; ++block) {
      const i64 batch = block / blocks, first = block % blocks * width;
      const Range columns{first, lesser(first + width, shape.n)};
      const StridedMatrix b{b_of(batch), shape.b_row, shape.b_col};
      row_times_matrix(a_of(batch), b.from(0, first), shape.k, columns.size(), sums);
      auto row_sink = sink(batch, i64{0});
      for_columns<kN>(columns, [&](i64 column, auto lanes) {
        row_sink(column, load(sums + (column - first)), lanes);
      });
    }
  };
  parallel(call, shape.batch * blocks, cycles / blocks, width * 4, work);
}

/// A[m, k] times a tensor whose element (k, n) is at k * b_row + n * b_col.
/// Shape: batch, m, n, k, a_row, b_row, b_col.
template <class Shape, class AOf, class BOf>
void matmul(Call call, Shape shape, AOf a_of, BOf b_of, auto sink) {
  constexpr i64 kM = OM2_FIXED(Shape, m);
  if constexpr (kM == kOpen || kM == 1) {
    if (shape.m == 1) return matmul_one_row(call, shape, a_of, b_of, sink);
  }
  if constexpr (kM != 1) {
    multiply(call, matmul_size(shape), MatrixRows<Shape, AOf>{shape, a_of},
             UnpackedMatrix<Shape, BOf>{shape, b_of}, sink);
  }
}

}  // namespace om2::kernels
