#pragma once

#include <memory>

#include "device/device.h"

namespace om2::runtime {

/// A device keeps freed memory for the next allocation. When this goes, it gives that back.
class DeviceUse {
 public:
  explicit DeviceUse(Device& device) : device(device) {}
  ~DeviceUse() { device.trim(); }
  DeviceUse(const DeviceUse&) = delete;
  DeviceUse& operator=(const DeviceUse&) = delete;

  Device& device;
};

/// One for each model, held by all the memory that is allocated for it. So the device is trimmed
/// after the last result, variable or lent weight that outlives the model. Null means the host.
using DeviceHandle = std::shared_ptr<const DeviceUse>;

inline Device* device_of(const DeviceHandle& handle) { return handle ? &handle->device : nullptr; }

}  // namespace om2::runtime
