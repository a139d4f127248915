#pragma once

#include <set>

#include "compiler/graph/graph.h"

namespace om2 {

/// Tells which values are the same in every run, and cheap enough to compute while compiling.
class FixedValues {
 public:
  explicit FixedValues(const Graph& graph);

  bool contains(const Value* value) const { return value->data || computed_.contains(value); }
  /// Whether all that `expr` loads is fixed.
  bool covers(const Expr& expr) const;

 private:
  std::set<const Value*> computed_;
};

}  // namespace om2
