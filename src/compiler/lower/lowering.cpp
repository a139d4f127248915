#include "compiler/lower/lowering.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "compiler/compile.h"

namespace om2 {
namespace {

/// The values that a node reads, those read by its subgraphs among them.
void collect_reads(const OnnxNode& node, std::set<OnnxValueId>& values) {
  values.insert(node.inputs.begin(), node.inputs.end());
  for (const OnnxGraph* graph : subgraphs_of(node)) {
    for (const OnnxGraph::Port& output : graph->outputs) values.insert(output.value);
    for (const OnnxNode& inner : graph->nodes) collect_reads(inner, values);
  }
}

}  // namespace

std::vector<const OnnxGraph*> subgraphs_of(const OnnxNode& node) {
  std::vector<const OnnxGraph*> graphs;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const OnnxGraph>>(&attribute)) {
      graphs.push_back(graph->get());
    }
  }
  return graphs;
}

Lowering::Lowering(const OnnxModel& model, OperatorLookup lookup, Builder& builder)
    : model_(model), lookup_(lookup), builder_(builder), values_(model.value_names.size()) {}

std::vector<Value*> Lowering::lower(const OnnxGraph& graph, const std::vector<Value*>& inputs) {
  if (inputs.size() != graph.inputs.size()) {
    OpContext::invalid(fmt::format("its subgraph takes {} inputs, but is given {}",
                                   graph.inputs.size(), inputs.size()));
  }
  for (size_t position = 0; position < inputs.size(); ++position) {
    define(graph.inputs[position].value, inputs[position]);
  }
  for (const auto& [id, data] : graph.constants) define(id, builder_.constant(data));
  const int origin = builder_.origin();
  for (const OnnxNode& node : graph.nodes) lower(node);
  builder_.set_origin(origin);
  std::vector<Value*> outputs;
  for (const OnnxGraph::Port& output : graph.outputs) outputs.push_back(value(output.value));
  return outputs;
}

void Lowering::lower(const OnnxNode& node) {
  std::vector<std::string>& origins = builder_.graph().origins;
  const auto [entry, is_new] = origins_.try_emplace(&node, static_cast<int>(origins.size()));
  if (is_new) origins.push_back(fmt::format("'{}' ({})", node.name, node.type));
  builder_.set_origin(entry->second);
  const std::string place = "node " + origins[entry->second];
  try {
    OpContext op(*this, node);
    lookup_(node.domain, node.type)->lower(op);
    for (size_t position = 0; position < node.outputs.size(); ++position) {
      if (op.wants_output(position) && value(node.outputs[position]) == nullptr) {
        OpContext::unsupported(fmt::format("om2 does not compute its output {}", position),
                               "export the model without that output");
      }
    }
  } catch (const NeedsSpecialisation& need) {
    throw NeedsSpecialisation(need.within(place), need.shapes, need.values);
  } catch (const Error& error) {
    throw error.within(place);
  }
}

void Lowering::need_value_of(OnnxValueId id, const std::string& cause) const {
  std::set<OnnxValueId> needed = {id};
  const auto is_needed = [&](OnnxValueId value) {
    return value != kOmittedValue && needed.contains(value);
  };
  const std::function<void(const OnnxGraph&)> trace = [&](const OnnxGraph& graph) {
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      for (const OnnxGraph* inner : subgraphs_of(*node)) trace(*inner);
      const bool reads_data = node->type != "Shape" && node->type != "Size";
      if (reads_data && std::ranges::any_of(node->outputs, is_needed)) collect_reads(*node, needed);
    }
  };
  trace(model_.graph);
  std::vector<std::string> names;
  for (const OnnxGraph::Port& input : model_.graph.inputs) {
    if (is_needed(input.value) && !value(input.value)->data) {
      names.push_back(model_.value_names[input.value]);
    }
  }
  if (names.empty()) need_input_shapes(cause);
  throw NeedsSpecialisation(
      Error(Fault::kUnsupported, fmt::format("{}: it comes from the input '{}'", cause, names[0]),
            "make that input a constant, or run the model through om2.ort, which does so"),
      {}, names);
}

void Lowering::need_input_shapes(const std::string& cause) const {
  std::vector<std::string> names;
  for (const OnnxGraph::Port& input : model_.graph.inputs) {
    if (uses_of(value(input.value)->shape) != 0) names.push_back(model_.value_names[input.value]);
  }
  if (names.empty()) OpContext::unsupported(cause, "export the model with a constant there");
  throw NeedsSpecialisation(
      Error(Fault::kUnsupported, cause, "fix the shapes of the inputs with --shape or --dim"),
      names, {});
}

}  // namespace om2
