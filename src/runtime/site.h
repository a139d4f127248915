#pragma once

#include <cstring>

#include "runtime/device/device_use.h"
#include "runtime/memory.h"

namespace om2::runtime {

/// Where a workspace keeps its tensors and does its work: on a device or, as made, on the host.
struct Site {
  DeviceHandle device;
  DeviceQueue* queue = nullptr;
  void* empty = const_cast<void*>(nothing());  // Where an empty tensor points.

  /// The two must not overlap. On a device, it follows the work so far and does not wait.
  void copy(void* target, const void* source, size_t bytes) const {
    if (bytes == 0) return;
    if (queue != nullptr) return queue->copy(target, source, bytes);
    std::memcpy(target, source, bytes);
  }
};

}  // namespace om2::runtime
