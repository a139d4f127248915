#pragma once

#include <memory>

#include "cuda/libraries.h"
#include "cuda/memory_pool.h"
#include "device/device.h"

namespace om2::cuda {

std::unique_ptr<DeviceQueue> make_queue(CUcontext context, Libraries& libraries,
                                        MemoryPool& memory);

}  // namespace om2::cuda
