// The functions of om2.h for a device's memory.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "runtime/api/boundary.h"
#include "runtime/device/back_end.h"
#include "runtime/memory.h"

namespace om2::runtime {
namespace {

Device& required_gpu(const char* device) {
  require(device, "device");
  if (const std::optional<int> index = gpu_named(device)) return open_gpu(*index);
  throw Error(Fault::kArgument, "device memory is asked of the CPU", "use malloc and free");
}

}  // namespace
}  // namespace om2::runtime

using namespace om2;
using namespace om2::runtime;

om2_status om2_device_allocate(const char* device, size_t bytes, void** memory) {
  return status_after([&] {
    require(static_cast<const void*>(memory), "memory");
    *memory = nullptr;
    const auto size = static_cast<int64_t>(std::clamp<size_t>(bytes, 1, INT64_MAX));
    *memory = required_gpu(device).allocate(aligned_size(size));
  });
}

om2_status om2_device_free(const char* device, void* memory) {
  return status_after([&] {
    if (memory != nullptr) required_gpu(device).free(static_cast<std::byte*>(memory));
  });
}

om2_status om2_device_copy(const char* device, void* target, const void* source, size_t bytes) {
  return status_after([&] {
    require(device, "device");
    const std::optional<int> index = gpu_named(device);
    Device* gpu = index ? &open_gpu(*index) : nullptr;
    if (bytes == 0) return;
    require(target, "target");
    require(source, "source");
    if (overlap(target, bytes, source, bytes)) {
      throw Error(Fault::kArgument, "the target of a copy overlaps its source",
                  "give it memory of its own");
    }
    if (gpu == nullptr) {
      std::memcpy(target, source, bytes);
      return;
    }
    if (gpu->place_of(target) == Device::Place::kOtherDevice ||
        gpu->place_of(source) == Device::Place::kOtherDevice) {
      throw Error(Fault::kArgument,
                  fmt::format("a copy on {} is given the memory of another GPU", gpu->name()),
                  "copy through the host's memory, naming each GPU in turn");
    }
    gpu->copy(target, source, bytes);
  });
}
