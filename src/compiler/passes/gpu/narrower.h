#pragma once

#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "compiler/passes/insertions.h"

namespace om2 {

/// Gives float32 values twins of a 16-bit type, where it can by having their producers store those.
class Narrower {
 public:
  Narrower(Graph& graph, Insertions& insertions);

  /// Whether the type holds every element of `value` as it is.
  bool is_exactly(const Value* value, ElementType type, int depth = 0);
  /// Whether a twin costs no task. What a block gives as a result keeps its precision, so that
  /// needs a copy.
  bool is_free_to_narrow(const Value* value) const;

  /// The twin, for a reader in `block`. If it was free, all readers of `value` get rounded
  /// elements from now on.
  Value* narrow(Value* value, ElementType type, const Block& block, int depth = 0);
  /// Makes `value` keep its precision too.
  void pin(const Value* value) { pinned_.insert(value); }
  /// Lets the node's expressions read such twins directly.
  void redirect(Node& node) const;

 private:
  Value* store_narrow(Value* value, ElementType type, int depth);
  Value* map_after(const Value* value, const Block& block, const Expr& body);

  Graph& graph_;
  Insertions& insertions_;
  std::set<const Value*> pinned_;
  std::map<std::tuple<const Value*, ElementType, const Block*>, Value*> twins_;
  std::map<std::pair<const Value*, ElementType>, bool> exact_;
  std::map<const Value*, Value*> replaced_;  // By the twins that their producers store.
};

}  // namespace om2
