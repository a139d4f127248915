#include "cuda/libraries.h"

namespace om2::cuda {

cublasLtContext* Libraries::cublas() {
  const std::scoped_lock lock(mutex_);
  if (!cublas_) cublas_ = new_cublas_handle();
  return cublas_.get();
}

CudnnHandle Libraries::borrow_cudnn() {
  std::unique_lock lock(mutex_);
  if (idle_cudnn_.empty()) idle_cudnn_.push_back(new_cudnn_handle());
  const CudnnHandle handle = idle_cudnn_.back();
  idle_cudnn_.pop_back();
  lock.unlock();
  return {handle.get(), [this, handle](cudnnContext* /*borrowed*/) {
            const std::scoped_lock returning(mutex_);
            idle_cudnn_.push_back(handle);
          }};
}

const PlainProducts& Libraries::plain() {
  const std::scoped_lock lock(mutex_);
  if (!plain_) plain_.emplace();
  return *plain_;
}

}  // namespace om2::cuda
