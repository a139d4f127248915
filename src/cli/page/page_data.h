#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "archive/debug_info.h"
#include "archive/model_info.h"

namespace om2::cli {

/// What the page's scripts show: the tasks and the memory of a run in which the inputs have these
/// shapes. Whatever depends on data is null. `profile` is null, or has its tasks by number.
nlohmann::json page_data(const ModelInfo& info, const DebugInfo& debug,
                         const std::vector<std::vector<int64_t>>& shapes,
                         const nlohmann::json& profile);

}  // namespace om2::cli
