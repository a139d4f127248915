#include "archive/debug_info.h"

#include <algorithm>

namespace om2 {
namespace {

bool all_below(const std::vector<uint32_t>& positions, size_t count) {
  return std::ranges::all_of(positions, [&](uint32_t position) { return position < count; });
}

}  // namespace

bool is_consistent(const DebugInfo& debug) {
  const size_t formulas = debug.formulas.size();
  const auto buffer_fits = [&](const BufferInfo& buffer) {
    return buffer.bytes < formulas && all_below(buffer.shares, debug.buffers.size());
  };
  const auto tensor_fits = [&](const TensorInfo& tensor) {
    return tensor.buffer < debug.buffers.size() && all_below(tensor.shape, formulas) &&
           all_below(tensor.strides, formulas) &&
           all_below({tensor.offset, tensor.packed_count}, formulas) &&
           (tensor.packed || tensor.strides.size() == tensor.shape.size());
  };
  const auto task_fits = [&](const TaskInfo& task) {
    return all_below(task.inputs, debug.tensors.size()) &&
           all_below(task.outputs, debug.tensors.size()) &&
           all_below({task.flops, task.bytes, task.condition}, formulas);
  };
  return are_well_formed(debug.formulas) && std::ranges::all_of(debug.buffers, buffer_fits) &&
         std::ranges::all_of(debug.tensors, tensor_fits) &&
         std::ranges::all_of(debug.tasks, task_fits);
}

NodeLabel parse_node_label(const std::string& label) {
  constexpr std::string_view kBetween = "' (";
  const size_t end = label.rfind(kBetween);
  if (end == std::string::npos || end == 0 || !label.ends_with(')')) return {label, ""};
  const size_t type = end + kBetween.size();
  return {label.substr(1, end - 1), label.substr(type, label.size() - 1 - type)};
}

size_t leading_node(std::string_view kind, const std::vector<NodeLabel>& nodes) {
  // A part of the operator's name, by the kind of task that it leads. A map that works for a
  // product is a copy of its operand.
  constexpr std::pair<std::string_view, std::string_view> kLeaders[] = {
      {"matmul", "MatMul"},     {"matmul", "Gemm"},
      {"conv", "Conv"},         {"attention", "Attention"},
      {"attention", "Softmax"}, {"normalise", "Softmax"},
      {"normalise", "Normali"}, {"reduce", "Pool"},
      {"reduce", "Reduce"},     {"map", "Conv"},
      {"map", "MatMul"}};
  for (const auto& [led, part] : kLeaders) {
    for (size_t i = nodes.size(); led == kind && i-- > 0;) {
      if (nodes[i].type.find(part) != std::string::npos) return i;
    }
  }
  return nodes.size() - 1;
}

std::string place_of_task(const DebugInfo& debug, uint32_t task) {
  if (task >= debug.tasks.size() || debug.tasks[task].nodes.empty()) {
    return "task " + std::to_string(task);
  }
  const std::vector<std::string>& nodes = debug.tasks[task].nodes;
  std::string place = (nodes.size() == 1 ? "node " : "nodes ") + nodes[0];
  for (size_t i = 1; i < nodes.size(); ++i) place += ", " + nodes[i];
  return place;
}

}  // namespace om2
