#pragma once

#include "kernels/call.h"
#include "kernels/elements.h"

namespace om2::kernels {

/// By Gaussian elimination with partial pivoting, which overwrites the matrix.
inline double determinant(double* matrix, i64 size) {
  double product = 1;
  for (i64 step = 0; step < size; ++step) {
    double* top = matrix + step * size;
    double* const end = matrix + size * size;
    double* pivot = top;
    for (double* row = top + size; row != end; row += size) {
      if (abs(row[step]) > abs(pivot[step]) || is_nan(row[step])) pivot = row;
    }
    for (i64 column = step; column < size; ++column) {
      const double held = top[column];
      top[column] = pivot[column];
      pivot[column] = held;
    }
    product *= pivot == top ? top[step] : -top[step];
    if (top[step] == 0) continue;
    for (double* row = top + size; row != end; row += size) {
      const double factor = row[step] / top[step];
      for (i64 column = step + 1; column < size; ++column) row[column] -= factor * top[column];
    }
  }
  return product;
}

/// y [count] from x [count, size, size].
template <class T>
void determinants(Call call, const void* x, void* y, i64 count, i64 size) {
  const i64 area = size * size;
  parallel(call, count, area * size + 20, area * i64{sizeof(double)},
           [=](i64 begin, i64 end, void* scratch) {
             auto* matrix = static_cast<double*>(scratch);
             for (i64 i = begin; i < end; ++i) {
               for (i64 at = 0; at < area; ++at) matrix[at] = T::read(x, i * area + at);
               T::write(y, i, T::from(determinant(matrix, size)));
             }
           });
}

}  // namespace om2::kernels
