#pragma once

#include <optional>
#include <string_view>

#include "device/device.h"

namespace om2::runtime {

constexpr const char* kCpuName = "cpu";

/// The GPU that "cuda" or "cuda:N" names, and none for "cpu". Else throws Fault::kArgument.
std::optional<int> gpu_named(std::string_view name);

/// Loads the back end, the first time, for the rest of the process. Throws Fault::kTarget.
Device& open_gpu(int index);

}  // namespace om2::runtime
