#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "cuda/cublas_matmul.h"
#include "cuda/cudnn_convolution.h"
#include "cuda/plain_products.h"

namespace om2::cuda {

/// What computes a device's products. Each part is made when it is first needed, and then kept.
/// Any thread may use it.
class Libraries {
 public:
  cublasLtContext* cublas();
  /// The caller's alone, for as long as it is held.
  CudnnHandle borrow_cudnn();
  const PlainProducts& plain();

 private:
  std::mutex mutex_;
  CublasHandle cublas_;
  std::vector<CudnnHandle> idle_cudnn_;
  std::optional<PlainProducts> plain_;
};

}  // namespace om2::cuda
