#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "cuda/driver.h"

namespace om2::cuda {

/// A device's memory, with the rules of Device::allocate. The pool is our own, so that trimming it
/// leaves the rest of the process alone.
class MemoryPool {
 public:
  explicit MemoryPool(CUdevice device);

  std::byte* allocate(int64_t bytes);
  void free(std::byte* memory) noexcept;
  void trim() noexcept;

 private:
  Stream stream_ = new_stream();  // Never has work, so waiting for it is quick.
  std::shared_ptr<CUmemPoolHandle_st> pool_;
  size_t capacity_ = 0;
  std::atomic<int64_t> blocks_ = 0;
};

}  // namespace om2::cuda
