#include "compiler/graph/check.h"

#include <fmt/core.h>

#include <set>

namespace om2 {
namespace {

bool stays_within(const Expr& expr, size_t rank) {
  return !expr.exists() || (expr->uses & kUsesIndex) >> rank == 0;
}

std::optional<std::string> find_fault(const Node& node) {
  if (!node.body.exists() && !node.epilogue.exists()) return std::nullopt;
  const Value* output = node.output();
  if ((node.epilogue.exists() ? node.epilogue : node.body).type() != output->type) {
    return fmt::format("%{} is given elements of another type", output->id);
  }
  if (!stays_within(node.body, body_extents(node).size()) ||
      !stays_within(node.epilogue, output->rank())) {
    return fmt::format("%{} uses an index that it has no loop for", output->id);
  }
  return std::nullopt;
}

std::optional<std::string> find_fault(const Block& block, std::set<const Value*>& defined) {
  const auto find_undefined = [&](const std::vector<Value*>& values) -> std::optional<std::string> {
    for (const Value* value : values) {
      if (!value->data && !defined.contains(value)) {
        return fmt::format("%{} is read where it does not exist", value->id);
      }
    }
    return std::nullopt;
  };
  defined.insert(block.parameters.begin(), block.parameters.end());
  for (const Node* node : block.nodes) {
    if (auto fault = find_undefined(operands_of(*node))) return fault;
    if (auto fault = find_fault(*node)) return fault;
    for (const Block& inner : node->blocks) {
      if (auto fault = find_fault(inner, defined)) return fault;
    }
    defined.insert(node->outputs.begin(), node->outputs.end());
  }
  std::optional<std::string> fault = find_undefined(block.results);
  for (const Value* parameter : block.parameters) defined.erase(parameter);
  for (const Node* node : block.nodes) {
    for (const Value* output : node->outputs) defined.erase(output);
  }
  return fault;
}

}  // namespace

std::optional<std::string> find_fault(const Graph& graph) {
  std::set<const Value*> defined;
  return find_fault(graph.main, defined);
}

}  // namespace om2
