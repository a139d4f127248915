#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "archive/debug_info.h"
#include "base/offset_planner.h"

namespace om2::cli {

/// The buffers that a run fills.
struct MemoryPlan {
  struct Block {
    uint32_t buffer;
    std::string name;  // Of the first tensor in it.
    Lifetime life;     // As positions among the tasks that run.
    int64_t bytes;
    /// Of a local buffer, the one that the runtime gives it. The others are packed kind by kind.
    int64_t offset = 0;
  };
  std::vector<Block> blocks;
  int64_t unknown = 0;  // Buffers whose sizes depend on data.
};

/// `values` are those of the formulas, and `tasks` those that run.
MemoryPlan plan_memory(const DebugInfo& debug, std::span<const std::optional<int64_t>> values,
                       std::span<const uint32_t> tasks);

/// The buffer, and then all whose memory an If or a Loop may hand over to it.
std::vector<uint32_t> sources_of(const DebugInfo& debug, uint32_t buffer);

}  // namespace om2::cli
