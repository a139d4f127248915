// The copies of om2.h.
#include <fmt/core.h>

#include <cstring>

#include "base/error.h"
#include "runtime/api/boundary.h"
#include "runtime/device/back_end.h"
#include "runtime/memory.h"

using namespace om2;
using namespace om2::runtime;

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
