// The loops under generated maps and reductions. A shape has rows, cols, and the cycles that one
// element takes; zero cycles keep all the work on one thread.
#pragma once

#include "kernels/arithmetic.h"
#include "kernels/extent.h"

namespace om2::kernels {

/// Calls `work(row, columns)` on the runtime's threads, for ranges that start on a whole vector.
template <i64 kStep>
OM2_INLINE void for_row_parts(Call call, auto shape, auto work) {
  constexpr i64 kPartCycles = 8192;
  if (shape.rows == 0 || shape.cols == 0) return;
  const auto width = [=] {
    return round_up(ceil_div(kPartCycles, greater(shape.cycles, 1)), kStep);
  };
  const i64 cycles = lesser(width(), shape.cols) * shape.cycles;
  parallel(call, shape.rows * ceil_div(shape.cols, width()), cycles, 0,
           [=](i64 begin, i64 end, void* /*scratch*/) {
             const i64 step = width();
             const i64 parts = greater(ceil_div(shape.cols, step), 1);
             i64 row = begin / parts;
             i64 part = begin % parts;
             for (i64 block = begin; block < end; ++block) {
               work(row, parts == 1 ? Range{0, shape.cols}
                                    : Range{part * step, lesser((part + 1) * step, shape.cols)});
               if (++part < parts) continue;
               part = 0;
               ++row;
             }
           });
}

/// Calls `row_of(row)(col, lanes)` for every vector.
template <class Shape>
void map_vectors(Call call, Shape shape, auto row_of) {
  for_row_parts<kLanes>(call, shape, [=](i64 row, Range columns) {
    for_columns<OM2_FIXED(Shape, cols)>(columns, row_of(row));
  });
}

/// Calls `row_of(row)(col)` for every element.
void map_scalars(Call call, auto shape, auto row_of) {
  for_row_parts<1>(call, shape, [=](i64 row, Range columns) {
    const auto element = row_of(row);
    for (i64 col = columns.begin; col < columns.end; ++col) element(col);
  });
}

/// Combines the lanes of `term(index, lanes)` over [0, count). Partial results are combined in
/// blocks, which bounds the rounding error of a long sum.
template <Vec (*kCombine)(Vec, Vec)>
OM2_INLINE float combine_vectors(i64 count, float identity, auto term) {
  constexpr i64 kBlock = i64{256} * kLanes;
  const Vec nothing = splat(identity);
  Vec total = nothing;
  for (i64 first = 0; first < count; first += kBlock) {
    // Three chains hide the latency of kCombine with only one copy of `term` in the loop.
    Vec a = nothing, b = nothing, c = nothing;
    for_vectors(first, lesser(first + kBlock, count), [&](i64 index, auto lanes) {
      const Vec next = kCombine(a, select(lanes_in_use(lanes), term(index, lanes), nothing));
      a = b;
      b = c;
      c = next;
    });
    total = kCombine(total, kCombine(kCombine(a, b), c));
  }
  return reduce_lanes<kCombine>(total);
}

}  // namespace om2::kernels
