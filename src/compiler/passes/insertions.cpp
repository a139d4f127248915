#include "compiler/passes/insertions.h"

#include <utility>

namespace om2 {

Insertions::Insertions(Graph& graph) : graph_(graph) {
  for_each_block(graph.main, [&](const Block& block) {
    for (const Value* parameter : block.parameters) blocks_[parameter] = &block;
  });
}

void Insertions::after(const Value* value, Node* node) {
  if (value->producer != nullptr) return after_[value->producer].push_back(node);
  first_[value->data ? &graph_.main : blocks_.at(value)].push_back(node);
}

void Insertions::first_after(const Node& place, Node* node) {
  std::vector<Node*>& following = after_[&place];
  following.insert(following.begin(), node);
}

Value* Insertions::map_before(const Node& reader, const Shape& shape, const Expr& body) {
  Value* output = graph_.new_value(body.type(), shape);
  before(reader,
         graph_.new_node(
             {.primitive = Map{}, .outputs = {output}, .body = body, .origins = reader.origins}));
  return output;
}

void Insertions::emit(Node* node, std::vector<Node*>& nodes) {
  for (Node* earlier : std::exchange(before_[node], {})) emit(earlier, nodes);
  nodes.push_back(node);
  for (Node* later : std::exchange(after_[node], {})) emit(later, nodes);
}

void Insertions::apply() {
  for_each_block(graph_.main, [&](Block& block) {
    const std::vector<Node*> old = std::exchange(block.nodes, {});
    for (Node* node : std::exchange(first_[&block], {})) emit(node, block.nodes);
    for (Node* node : old) emit(node, block.nodes);
  });
}

}  // namespace om2
