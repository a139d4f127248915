#include "cli/page/memory_plan.h"

#include <map>
#include <set>

namespace om2::cli {
namespace {

using Block = MemoryPlan::Block;

/// By buffer, which is also the order in which the runtime plans them.
std::map<uint32_t, Block> find_lifetimes(const DebugInfo& debug, std::span<const uint32_t> tasks) {
  std::map<uint32_t, Block> blocks;
  const auto count = static_cast<uint32_t>(tasks.size());
  for (uint32_t position = 0; position < count; ++position) {
    const TaskInfo& task = debug.tasks[tasks[position]];
    for (const uint32_t output : task.outputs) {
      const TensorInfo& tensor = debug.tensors[output];
      Lifetime& life =
          blocks.try_emplace(tensor.buffer, Block{tensor.buffer, tensor.name, {position}, 0})
              .first->second.life;
      const bool lasts = debug.buffers[tensor.buffer].kind == BufferInfo::Kind::kOutput;
      life.last = lasts ? count - 1 : position;
    }
    for (const uint32_t input : task.inputs) {
      for (const uint32_t buffer : sources_of(debug, debug.tensors[input].buffer)) {
        const auto found = blocks.find(buffer);
        if (found == blocks.end()) continue;
        found->second.life.last = std::max(found->second.life.last, position);
      }
    }
  }
  return blocks;
}

}  // namespace

std::vector<uint32_t> sources_of(const DebugInfo& debug, uint32_t buffer) {
  std::vector<uint32_t> sources = {buffer};
  std::set<uint32_t> seen = {buffer};
  for (size_t next = 0; next < sources.size(); ++next) {
    for (const uint32_t source : debug.buffers[sources[next]].shares) {
      if (seen.insert(source).second) sources.push_back(source);
    }
  }
  return sources;
}

MemoryPlan plan_memory(const DebugInfo& debug, std::span<const std::optional<int64_t>> values,
                       std::span<const uint32_t> tasks) {
  MemoryPlan plan;
  std::map<std::pair<BufferInfo::Kind, uint32_t>, std::vector<Block>> arenas;
  for (auto& [buffer, block] : find_lifetimes(debug, tasks)) {
    const BufferInfo& info = debug.buffers[buffer];
    if (info.kind == BufferInfo::Kind::kVariable) continue;  // That is the session's memory.
    const std::optional<int64_t> bytes = values[info.bytes];
    if (!bytes) ++plan.unknown;
    if (bytes.value_or(0) <= 0) continue;
    block.bytes = *bytes;
    const uint32_t segment = debug.tasks[tasks[block.life.first]].segment;
    arenas[{info.kind, info.kind == BufferInfo::Kind::kLocal ? segment : 0}].push_back(block);
  }
  OffsetPlanner planner;
  for (auto& [arena, blocks] : arenas) {
    std::vector<Lifetime> lifetimes;
    std::vector<int64_t> sizes;
    for (const Block& block : blocks) {
      lifetimes.push_back(block.life);
      sizes.push_back(block.bytes);
    }
    std::vector<int64_t> offsets(blocks.size());
    planner.plan(lifetimes, sizes, offsets);
    for (size_t i = 0; i < blocks.size(); ++i) {
      plan.blocks.emplace_back(std::move(blocks[i])).offset = offsets[i];
    }
  }
  return plan;
}

}  // namespace om2::cli
