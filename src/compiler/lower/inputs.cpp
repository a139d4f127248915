#include "compiler/lower/inputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/graph/builder.h"

namespace om2 {
namespace {

AxisInfo describe_axis(const OnnxType::Axis& declared, int64_t given,
                       const CompileOptions& options) {
  AxisInfo axis{0, kMaxOpenExtent, declared.name};
  if (declared.extent) {
    axis = {*declared.extent, *declared.extent, ""};
  } else if (const auto range = options.dims.find(declared.name); range != options.dims.end()) {
    axis.min = range->second.min;
    axis.max = std::min(range->second.max, kMaxOpenExtent);
    if (axis.min < 0 || axis.min > axis.max) {
      throw Error(Fault::kArgument, fmt::format("the range of '{}' is empty", declared.name),
                  fmt::format("give the lower end first, and stay within 0..{}", kMaxOpenExtent));
    }
  }
  if (given == -1) return axis;
  if (given < axis.min || given > axis.max) {
    const std::string allowed =
        axis.min == axis.max ? std::to_string(axis.min) : fmt::format("{}..{}", axis.min, axis.max);
    throw Error(Fault::kArgument,
                fmt::format("an axis is given the extent {}, but must be {}", given, allowed),
                "give a shape that the model allows");
  }
  return {given, given, axis.name};
}

ValueInfo describe_input(const std::string& name, const OnnxType& type,
                         const CompileOptions& options) {
  if (!type.element) throw Error(Fault::kModel, "it has no element type", "export the model again");
  if (type.element == ElementType::kString) {
    throw Error(Fault::kUnsupported, "it holds strings, which om2 does not support",
                "handle text outside the model");
  }
  const auto shape = options.shapes.find(name);
  const std::vector<int64_t> given = shape != options.shapes.end()
                                         ? shape->second
                                         : std::vector<int64_t>(type.axes.value().size(), -1);
  const auto declared = type.axes.value_or(std::vector<OnnxType::Axis>(given.size()));
  if (declared.size() != given.size()) {
    throw Error(
        Fault::kArgument,
        fmt::format("it has {} axes, but is given a shape of {}", declared.size(), given.size()),
        "give one extent for each axis");
  }
  ValueInfo info{.name = name, .kind = type.kind, .optional = type.optional, .type = *type.element};
  for (size_t axis = 0; axis < given.size(); ++axis) {
    info.axes.push_back(describe_axis(declared[axis], given[axis], options));
  }
  return info;
}

}  // namespace

std::vector<ValueInfo> describe_inputs(const OnnxModel& model, const CompileOptions& options) {
  std::vector<ValueInfo> inputs;
  std::vector<std::string> without_rank;
  for (const OnnxGraph::Port& input : model.graph.inputs) {
    const std::string& name = model.value_names[input.value];
    if (options.constants.contains(name)) continue;
    if (!input.type.axes && !options.shapes.contains(name)) {
      without_rank.push_back(name);
      continue;
    }
    try {
      inputs.push_back(describe_input(name, input.type, options));
    } catch (const Error& error) {
      throw error.within(fmt::format("input '{}'", name));
    }
  }
  if (without_rank.empty()) return inputs;
  throw NeedsSpecialisation(
      Error(Fault::kUnsupported, fmt::format("input '{}' has no declared rank", without_rank[0]),
            "give its shape with --shape; -1 leaves an axis open"),
      without_rank, {});
}

}  // namespace om2
