#include "compiler/import/draft.h"

#include <fmt/core.h>

#include <set>
#include <unordered_map>

#include "compiler/import/refusal.h"

namespace om2 {
namespace {

/// For each node, the nodes whose results it reads; then one more entry, for the graph's outputs.
using Dependencies = std::vector<std::vector<size_t>>;

std::vector<OnnxValueId> values_read(const Draft::Node& reader) {
  std::vector<OnnxValueId> values = reader.node.inputs;
  values.insert(values.end(), reader.captures.begin(), reader.captures.end());
  return values;
}

std::vector<OnnxValueId> values_of(const std::vector<OnnxGraph::Port>& ports) {
  std::vector<OnnxValueId> values;
  values.reserve(ports.size());
  for (const OnnxGraph::Port& port : ports) values.push_back(port.value);
  return values;
}

Dependencies dependencies_of(const Draft& draft) {
  std::unordered_map<OnnxValueId, size_t> producers;
  for (size_t index = 0; index < draft.nodes.size(); ++index) {
    for (const OnnxValueId value : draft.nodes[index].node.outputs) producers[value] = index;
  }
  producers.erase(kOmittedValue);
  Dependencies dependencies;
  const auto add = [&](const std::vector<OnnxValueId>& values) {
    std::vector<size_t>& nodes = dependencies.emplace_back();
    for (const OnnxValueId value : values) {
      if (const auto producer = producers.find(value); producer != producers.end())
        nodes.push_back(producer->second);
    }
  };
  for (const Draft::Node& node : draft.nodes) add(values_read(node));
  add(values_of(draft.outputs));
  return dependencies;
}

/// The roots and all that they depend on, each after its dependencies. No recursion: chains are
/// long.
std::vector<size_t> in_dependency_order(const Draft& draft, const Dependencies& dependencies,
                                        const std::set<size_t>& roots) {
  enum class State : uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(draft.nodes.size(), State::kNew);
  std::vector<size_t> order;
  std::vector<std::pair<size_t, size_t>>
      path;  // A node, and how many of its dependencies are seen.
  const auto enter = [&](size_t index) {
    if (states[index] == State::kOpen) {
      const OnnxNode& node = draft.nodes[index].node;
      throw invalid_model(fmt::format(
          "node '{}' ({}) depends on its own result: the graph has a cycle", node.name, node.type));
    }
    if (states[index] == State::kDone) return;
    states[index] = State::kOpen;
    path.emplace_back(index, 0);
  };
  for (const size_t root : roots) {
    for (enter(root); !path.empty();) {
      auto& [index, seen] = path.back();
      if (seen < dependencies[index].size()) {
        enter(dependencies[index][seen++]);
      } else {
        states[index] = State::kDone;
        order.push_back(index);
        path.pop_back();
      }
    }
  }
  return order;
}

/// The file's order is kept where it can be: exporters' orders keep few values alive.
std::vector<size_t> needed_nodes(const Draft& draft) {
  const Dependencies dependencies = dependencies_of(draft);
  const std::vector<size_t>& last = dependencies.back();
  const std::vector<size_t> needed =
      in_dependency_order(draft, dependencies, {last.begin(), last.end()});
  return in_dependency_order(draft, dependencies, {needed.begin(), needed.end()});
}

}  // namespace

OnnxGraph finish(Draft draft, std::vector<OnnxValueId>& captures) {
  OnnxGraph graph{.inputs = draft.inputs, .outputs = draft.outputs};
  std::set<OnnxValueId> undefined;
  for (const OnnxGraph::Port& port : graph.outputs) undefined.insert(port.value);
  for (const size_t index : needed_nodes(draft)) {
    for (const OnnxValueId value : values_read(draft.nodes[index])) undefined.insert(value);
    graph.nodes.push_back(std::move(draft.nodes[index].node));
  }
  undefined.erase(kOmittedValue);
  for (const OnnxGraph::Port& port : graph.inputs) undefined.erase(port.value);
  for (const OnnxNode& node : graph.nodes) {
    for (const OnnxValueId value : node.outputs) undefined.erase(value);
  }
  for (const auto& [value, read] : draft.constants) {
    if (undefined.erase(value) > 0) graph.constants.emplace_back(value, read());
  }
  captures.insert(captures.end(), undefined.begin(), undefined.end());
  return graph;
}

}  // namespace om2
