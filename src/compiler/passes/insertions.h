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

  void before(const Node& place, Node* node) { before_[&place].push_back(node); }
  /// As early as `value` exists.
  void after(const Value* value, Node* node);
  /// Ahead of the others that follow `place`.
  void first_after(const Node& place, Node* node);
  /// A map that runs before `reader`, on its behalf. Gives its output.
  Value* map_before(const Node& reader, const Shape& shape, const Expr& body);

  void apply();

 private:
  void emit(Node* node, std::vector<Node*>& nodes);

  Graph& graph_;
  std::map<const Value*, const Block*> blocks_;  // By parameter.
  std::map<const Node*, std::vector<Node*>> before_, after_;
  std::map<const Block*, std::vector<Node*>> first_;
};

}  // namespace om2
