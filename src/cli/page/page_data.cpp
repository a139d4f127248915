#include "cli/page/page_data.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/page/memory_plan.h"
#include "om2/program_abi.h"

namespace om2::cli {
namespace {

using Json = nlohmann::json;
using Shape = std::vector<int64_t>;

const char* area_of(BufferInfo::Kind kind) {
  constexpr const char* kAreas[] = {"input", "weight", "local", "held", "output", "variable"};
  return kAreas[static_cast<size_t>(kind)];
}

/// For each of the plain tensors that the host program sees, the port that it is a part of.
std::vector<const ValueInfo*> ports_by_tensor(const std::vector<ValueInfo>& ports) {
  std::vector<const ValueInfo*> tensors;
  for (const ValueInfo& port : ports) {
    const int parts = (port.optional ? 1 : 0) + (port.kind == ValueKind::kSequence ? 2 : 1);
    tensors.insert(tensors.end(), parts, &port);
  }
  return tensors;
}

/// In a new session.
Shape first_shape_of(const VariableInfo& variable, const std::vector<Shape>& inputs) {
  Shape shape;
  for (const InitialExtent& extent : variable.zeros) {
    const bool follows =
        extent.input && *extent.input < inputs.size() && extent.axis < inputs[*extent.input].size();
    shape.push_back(follows ? inputs[*extent.input][extent.axis] : extent.fixed);
  }
  return shape;
}

class PageData {
 public:
  PageData(const ModelInfo& info, const DebugInfo& debug, const std::vector<Shape>& shapes)
      : info_(info),
        debug_(debug),
        inputs_(ports_by_tensor(info.inputs)),
        outputs_(ports_by_tensor(info.outputs)) {
    // The extents of a sequence depend on its elements, so it is given none.
    std::vector<Shape> by_tensor;
    by_tensor.reserve(inputs_.size() + info.variables.size());
    for (const ValueInfo* port : inputs_) {
      by_tensor.push_back(port->kind == ValueKind::kTensor ? shapes[port - info.inputs.data()]
                                                           : Shape());
    }
    for (const VariableInfo& variable : info.variables)
      by_tensor.push_back(first_shape_of(variable, shapes));
    values_ = foresee(debug.formulas, by_tensor);
  }

  bool may_run(const TaskInfo& task) const { return values_[task.condition] != 0; }

  Json task(uint32_t number) const {
    const TaskInfo& task = debug_.tasks[number];
    std::vector<NodeLabel> labels;
    Json nodes = Json::array();
    for (const std::string& node : task.nodes) {
      const NodeLabel& label = labels.emplace_back(parse_node_label(node));
      nodes.push_back({{"name", label.name}, {"type", label.type}});
    }
    return {{"task", number},
            {"kind", task.kind},
            {"algorithm", task.algorithm},
            {"label", labels.empty() ? "" : labels[leading_node(task.kind, labels)].name},
            {"nodes", nodes},
            {"kernel", kernel_id(task.kernel)},
            {"in_loop", task.in_loop},
            {"flops", value(task.flops)},
            {"bytes", value(task.bytes)},
            {"inputs", tensors(task.inputs)},
            {"outputs", tensors(task.outputs)}};
  }

  Json memory(const std::vector<uint32_t>& tasks) const {
    const MemoryPlan plan = plan_memory(debug_, values_, tasks);
    Json blocks = Json::array();
    for (const MemoryPlan::Block& block : plan.blocks) {
      blocks.push_back({{"area", area_of(debug_.buffers[block.buffer].kind)},
                        {"name", block.name},
                        {"first", block.life.first},
                        {"last", block.life.last},
                        {"offset", block.offset},
                        {"bytes", block.bytes}});
    }
    return {{"blocks", blocks}, {"unknown", plan.unknown}};
  }

 private:
  Json value(FormulaId formula) const {
    return values_[formula] ? Json(*values_[formula]) : Json();
  }

  Json values(const std::vector<FormulaId>& formulas) const {
    Json list = Json::array();
    for (const FormulaId formula : formulas) list.push_back(value(formula));
    return list;
  }

  std::string kernel_id(uint32_t kernel) const {
    const bool is_listed = !info_.kernels.empty() && kernel < info_.kernels.begin()->second.size();
    return is_listed ? info_.kernels.begin()->second[kernel]
                     : "custom " + std::to_string(kernel - OM2_FIRST_CUSTOM_NODE);
  }

  Json port_name(const TensorInfo& tensor, BufferInfo::Kind kind,
                 const std::vector<const ValueInfo*>& ports) const {
    for (const uint32_t source : sources_of(debug_, tensor.buffer)) {
      const BufferInfo& buffer = debug_.buffers[source];
      if (buffer.kind == kind && buffer.index < ports.size()) return ports[buffer.index]->name;
    }
    return {};
  }

  Json tensors(const std::vector<uint32_t>& ids) const {
    Json list = Json::array();
    for (const uint32_t id : ids) {
      const TensorInfo& tensor = debug_.tensors[id];
      list.push_back({{"id", id},
                      {"name", tensor.name},
                      {"element_type", name_of(tensor.type)},
                      {"shape", values(tensor.shape)},
                      {"strides", values(tensor.strides)},
                      {"packed", tensor.packed},
                      {"area", area_of(debug_.buffers[tensor.buffer].kind)},
                      {"buffers", sources_of(debug_, tensor.buffer)},
                      {"input", port_name(tensor, BufferInfo::Kind::kInput, inputs_)},
                      {"output", port_name(tensor, BufferInfo::Kind::kOutput, outputs_)}});
    }
    return list;
  }

  const ModelInfo& info_;
  const DebugInfo& debug_;
  std::vector<const ValueInfo*> inputs_, outputs_;
  std::vector<std::optional<int64_t>> values_;
};

}  // namespace

Json page_data(const ModelInfo& info, const DebugInfo& debug, const std::vector<Shape>& shapes,
               const Json& profile) {
  const PageData source(info, debug, shapes);
  std::vector<uint32_t> shown;
  Json tasks = Json::array();
  for (uint32_t number = 0; number < debug.tasks.size(); ++number) {
    const std::string key = std::to_string(number);
    if (profile.is_null() ? !source.may_run(debug.tasks[number])
                          : !profile["tasks"].contains(key)) {
      continue;
    }
    shown.push_back(number);
    Json& task = tasks.emplace_back(source.task(number));
    if (!profile.is_null()) task["timing"] = profile["tasks"][key];
  }
  Json inputs = Json::array();
  for (size_t i = 0; i < shapes.size(); ++i) {
    inputs.push_back({{"name", info.inputs[i].name},
                      {"element_type", name_of(info.inputs[i].type)},
                      {"shape", shapes[i]}});
  }
  Json targets = Json::array();
  for (const auto& [target, ids] : info.kernels) targets.push_back(target);
  Json summary = profile;
  if (!summary.is_null()) summary.erase("tasks");
  return {{"model", info.name},
          {"targets", std::move(targets)},
          {"inputs", std::move(inputs)},
          {"profile", std::move(summary)},
          {"tasks", std::move(tasks)},
          {"tasks_left_out", debug.tasks.size() - shown.size()},
          {"memory", source.memory(shown)}};
}

}  // namespace om2::cli
