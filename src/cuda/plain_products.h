#pragma once

#include "cuda/module.h"
#include "cuda/plan.h"

namespace om2::cuda {

/// The kernels of plain_kernels.cu, which decline nothing. The plans keep their code loaded.
class PlainProducts {
 public:
  PlainProducts();

  /// The epilogue alone, on sums that are in the result.
  Plan finish(const om2_cuda_matmul& task, const FirstLaunch& first) const;
  Plan whole(const om2_cuda_matmul& task, const FirstLaunch& first) const;
  Plan whole(const om2_cuda_convolution& task, const FirstLaunch& first) const;

 private:
  std::shared_ptr<CUmod_st> module_;
};

/// A task with the same result and epilogue.
inline om2_cuda_matmul as_matrices(const om2_cuda_matmul& task) { return task; }
om2_cuda_matmul as_matrices(const om2_cuda_convolution& task);

}  // namespace om2::cuda
