#include "cuda/memory_pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace om2::cuda {

MemoryPool::MemoryPool(CUdevice device) {
  OM2_CHECKED(cuDeviceTotalMem, &capacity_, device);
  const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
  CUmemoryPool pool = nullptr;
  OM2_CHECKED(cuMemPoolCreate, &pool, &properties);
  pool_ = own(pool, cuMemPoolDestroy);
  cuuint64_t keep_all = UINT64_MAX;
  OM2_CHECKED(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all);
}

std::byte* MemoryPool::allocate(int64_t bytes) {
  const size_t size = std::max<size_t>(bytes, 1);
  CUdeviceptr memory = 0;
  CUresult status = CUDA_ERROR_OUT_OF_MEMORY;
  // What the pool keeps may be in pieces that are too small, and a failure may add to them.
  for (int tries = 0; tries < 2 && size <= capacity_; ++tries) {
    status = cuMemAllocFromPoolAsync(&memory, size, pool_.get(), stream_.get());
    if (status != CUDA_ERROR_OUT_OF_MEMORY) break;
    trim();
  }
  if (status == CUDA_ERROR_OUT_OF_MEMORY) throw_device_full(fmt::format("{} more bytes", bytes));
  check(status, "cuMemAllocFromPoolAsync");
  ++blocks_;
  OM2_CHECKED(cuStreamSynchronize, stream_.get());  // Only now may other streams use it.
  return std::bit_cast<std::byte*>(memory);
}

void MemoryPool::free(std::byte* memory) noexcept {
  if (memory == nullptr) return;
  cuMemFreeAsync(reinterpret_cast<CUdeviceptr>(memory), stream_.get());
  if (--blocks_ == 0) trim();
}

void MemoryPool::trim() noexcept {
  // A framework that was lent an output lets go of it before its kernels have read it.
  cuStreamSynchronize(CU_STREAM_LEGACY);
  cuStreamSynchronize(stream_.get());  // Until then the pool counts freed blocks as in use.
  cuMemPoolTrimTo(pool_.get(), 0);
}

}  // namespace om2::cuda
