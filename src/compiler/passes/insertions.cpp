#include "compiler/passes/insertions.h"

#include <utility>

namespace om2 {

Insertions::Insertions(Graph& graph) : graph_(graph) {
  for_each_block(graph.main, [&](const Block& block) {
    for (const Node* node : block.nodes) blocks_[node] = &block;
  });
}

void Insertions::before(const Node& place, Node* node) {
  blocks_[node] = &block_of(place);
  before_[&place].push_back(node);
}

void Insertions::right_after(const Node& place, Node* node) {
  blocks_[node] = &block_of(place);
  std::vector<Node*>& following = after_[&place];
  following.insert(following.begin(), node);
}

void Insertions::as_soon_as(const Value* value, const Block& block, Node* node) {
  blocks_[node] = &block;
  const bool is_made_here = value->producer != nullptr && &block_of(*value->producer) == &block;
  (is_made_here ? after_[value->producer] : first_[&block]).push_back(node);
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
