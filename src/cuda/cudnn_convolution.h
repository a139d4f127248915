#pragma once

#include <memory>

#include "cuda/plan.h"

struct cudnnContext;

namespace om2::cuda {

/// It serves one thread at a time, and takes milliseconds to make.
using CudnnHandle = std::shared_ptr<cudnnContext>;
CudnnHandle new_cudnn_handle();

/// For a result that is not empty. Throws Declined.
Plan plan_convolution(cudnnContext* handle, const om2_cuda_convolution& task,
                      const FirstLaunch& first);

}  // namespace om2::cuda
