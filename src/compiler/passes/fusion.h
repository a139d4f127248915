// The one rule for what may be fused, and the means to do it. Fusion never changes a value: a
// narrow float is rounded by a cast in the expression, not by being stored.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/graph/graph.h"

namespace om2 {

/// Who reads each value. Passes that rewrite nodes keep it current with add and remove.
class Readers {
 public:
  explicit Readers(Graph& graph);

  /// The one node that reads `value`, if it is in the producer's block and no block has the value
  /// as a result.
  Node* only_reader(const Value* value) const;

  void add(Node& node);
  void remove(const Node& node);

 private:
  std::map<const Value*, std::vector<Node*>> readers_;  // Null stands for a block's result.
  std::map<const Node*, const Block*> blocks_;
};

/// Whether `value` is a map so cheap that each reader may compute it for itself.
bool is_free_to_repeat(const Value* value);

/// The one load through which `reader` reads `value`, if it reads it in no other way, at an index
/// that does not depend on data, and does not read any element over and over.
std::optional<Expr> single_pass_load(const Node& reader, const Value* value);

/// Whether an expression is still small enough to build quickly and to keep in registers.
bool is_small_enough(const Expr& expr);

/// Replaces the loads of the map's output in `reader` by the map's body, wherever their index does
/// not depend on data. Declines if an expression would grow too large.
bool inline_into(Node& reader, const Node& map);

/// What a load of a map's output stands for; any other expression stays as it is.
Expr look_through(const Expr& expr);

}  // namespace om2
