// Products with weights that are packed in 16 bits.
#pragma once

#include "kernels/elements.h"
#include "kernels/matmul.h"

namespace om2::kernels {

/// B, widened a block at a time.
template <class Tag, class MatrixOf>
struct NarrowPackedMatrix {
  MatrixOf matrix_of;
  i64 k;

  static constexpr i64 scratch_bytes(i64 depth, i64 columns) { return depth * columns * 4; }
  OM2_INLINE Panels panels(i64 batch, Range depths, Range columns, void* scratch) const {
    const i64 size = depths.size() * kPanel;
    auto* target = static_cast<float*>(scratch);
    for (i64 column = columns.begin; column < columns.end; column += kPanel, target += size) {
      const u16* const panel = matrix_of(batch) + column * k + depths.begin * kPanel;
      for (i64 at = 0; at < size; at += kLanes)
        store(target + at, Tag::read(panel, at, AllLanes{}));
    }
    return {static_cast<const float*>(scratch), size};
  }
  static constexpr i64 distance(Panels, i64, i64, i64) { return 0; }
};

/// As matmul_packed, for F16 or BF16.
template <class Tag, class Shape, class AOf, class BOf>
void matmul_narrow(Call call, Shape shape, AOf a_of, BOf b_of, auto sink) {
  multiply(call, matmul_size(shape), MatrixRows<Shape, AOf>{shape, a_of},
           NarrowPackedMatrix<Tag, BOf>{b_of, shape.k}, sink);
}

}  // namespace om2::kernels
