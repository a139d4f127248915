// What carries a total along an axis.
#pragma once

#include "kernels/call.h"
#include "kernels/elements.h"
#include "kernels/math.h"

namespace om2::kernels {

/// Each element of y [outer, length, inner] combines those of x up to it, in a total of type Total.
template <class T, class Total>
OM2_INLINE void accumulate(Call call, const void* x, void* y, i64 outer, i64 length, i64 inner,
                           i64 exclusive, i64 reverse, Total identity, auto combine) {
  constexpr i64 kColumns = 64;
  const i64 strips = ceil_div(inner, kColumns);
  const i64 stride = reverse != 0 ? -inner : inner;
  const auto advance = [=](Total& total, i64 at) {
    const Total next = combine(total, static_cast<Total>(T::read(x, at)));
    T::write(y, at, T::from(exclusive != 0 ? total : next));
    total = next;
  };
  parallel(call, outer * strips, 4 * length * lesser(inner, kColumns), 0,
           [=](i64 begin, i64 end, void*) {
             for (i64 block = begin; block < end; ++block) {
               const i64 first_column = block % strips * kColumns;
               const i64 columns = lesser(inner - first_column, kColumns);
               i64 at = (block / strips * length + (reverse != 0 ? length - 1 : 0)) * inner +
                        first_column;
               if (columns == 1) {  // The total stays in a register.
                 Total total = identity;
                 for (i64 step = 0; step < length; ++step, at += stride) advance(total, at);
                 continue;
               }
               Total totals[kColumns];
               for (Total& total : totals) total = identity;
               for (i64 step = 0; step < length; ++step, at += stride) {
                 for (i64 column = 0; column < columns; ++column)
                   advance(totals[column], at + column);
               }
             }
           });
}

template <class T>
void running_sum(Call call, const void* x, void* y, i64 outer, i64 length, i64 inner, i64 exclusive,
                 i64 reverse) {
  using Total = typename T::Value;
  accumulate<T>(call, x, y, outer, length, inner, exclusive, reverse, Total{0},
                [](Total a, Total b) { return add(a, b); });
}

template <class T>
void running_product(Call call, const void* x, void* y, i64 outer, i64 length, i64 inner,
                     i64 exclusive, i64 reverse) {
  using Total = typename T::Value;
  accumulate<T>(call, x, y, outer, length, inner, exclusive, reverse, Total{1},
                [](Total a, Total b) { return mul(a, b); });
}

template <class T>
void running_log_sum_exp(Call call, const void* x, void* y, i64 outer, i64 length, i64 inner,
                         i64 exclusive, i64 reverse) {
  accumulate<T>(call, x, y, outer, length, inner, exclusive, reverse, -__builtin_inf(),
                [](double a, double b) {
                  // Equal infinities have no difference.
                  return max(a, b) + log1p(a == b ? 1.0 : exp(-abs(a - b)));
                });
}

/// Lists where the mask is not zero, and writes how often that is. `positions` is as long as it.
template <class T>
void nonzero_positions(Call /*call*/, const void* mask, void* count, void* positions, i64 length) {
  i64 found = 0;
  for (i64 at = 0; at < length; ++at) {
    I64::write(positions, found, at);
    found += Bool::from(T::read(mask, at));
  }
  I64::write(count, 0, found);
}

}  // namespace om2::kernels
