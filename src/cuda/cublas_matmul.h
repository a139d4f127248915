#pragma once

#include <memory>

#include "cuda/plan.h"

struct cublasLtContext;

namespace om2::cuda {

/// Any number of threads may use one at once.
using CublasHandle = std::shared_ptr<cublasLtContext>;
CublasHandle new_cublas_handle();

/// For a result that is not empty. Throws Declined.
Plan plan_matmul(cublasLtContext* handle, const om2_cuda_matmul& task, const FirstLaunch& first);

}  // namespace om2::cuda
