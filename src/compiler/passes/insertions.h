#pragma once

#include <map>
#include <vector>

#include "compiler/graph/graph.h"

namespace om2 {

/// New nodes that wait for their place in a block, so that a pass can add them while it walks.
/// Those for one place keep their order, and a new node may itself be such a place.
class Insertions {
 public:
  explicit Insertions(Graph& graph);

  const Block& block_of(const Node& node) const { return *blocks_.at(&node); }

  void before(const Node& place, Node* node);
  /// Ahead of the others that follow `place`.
  void right_after(const Node& place, Node* node);
  /// As early in `block` as `value`, which it can see, exists.
  void as_soon_as(const Value* value, const Block& block, Node* node);
  /// A map that runs before `reader`, on its behalf. Gives its output.
  Value* map_before(const Node& reader, const Shape& shape, const Expr& body);

  void apply();

 private:
  void emit(Node* node, std::vector<Node*>& nodes);

  Graph& graph_;
  std::map<const Node*, const Block*> blocks_;
  std::map<const Node*, std::vector<Node*>> before_, after_;
  std::map<const Block*, std::vector<Node*>> first_;
};

}  // namespace om2
