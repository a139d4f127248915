// What the host's and the device's code for products have in common.
#pragma once

#include "om2/cuda_abi.h"

namespace om2::cuda {

/// Null for those that a product lacks.
struct Operands {
  void* result;
  const void* a;  // A convolution's input.
  const void* b;  // Its filters.
  const void* bias;
  const void* residual;
};

/// The parameter of a kernel in plain_kernels.cu.
template <class Task>
struct PlainCall {
  Task task;
  Operands operands;
  om2_i64 lanes;  // The columns that a thread takes: 1 or, for om2_finish, also kWideLanes.
};

constexpr int kWideLanes = 4;
constexpr int kPlainThreads = 256;

}  // namespace om2::cuda
