// Brings the operands of a matmul or a convolution into the forms that om2/cuda_abi.h allows, and
// adds the task. Its inputs are the factors, and then the bias and the residual if there are any.
#pragma once

#include <optional>

#include "compiler/plan/schedule.h"

namespace om2 {

void schedule_library_matmul(const Node& node, Schedule& schedule);
void schedule_library_conv(const Node& node, Schedule& schedule);

/// Which axes of a tensor count its matrices, their rows and their columns.
struct MatrixAxes {
  std::vector<size_t> batch, rows;
  size_t column;
};

/// The same for the left factor, the residual and the result.
struct MatmulAxes {
  MatrixAxes left, right;
};

/// For a matmul or a pointwise convolution, whose right factor has these strides.
MatmulAxes matmul_axes(const Node& node, const std::vector<Dim>& right_strides);

/// As om2_cuda_matrices, with their extents.
struct Matrices {
  Dim batch, rows, columns;
  Dim batch_stride, leading;
  bool transposed = false;
};

/// Nothing, if the library could not read the tensor as it lies.
std::optional<Matrices> as_matrices(const Shape& shape, const Storage& storage,
                                    const MatrixAxes& axes);

}  // namespace om2
