#pragma once

#include <map>
#include <vector>

#include "compiler/graph/shape.h"

namespace om2 {

/// What some symbols of the inputs' shapes are taken to be, in terms of the others.
class Bindings {
 public:
  Dim apply(const Dim& dim) const;
  Shape apply(Shape shape) const;

  /// Makes the two equal by replacing a symbol, if the equation can be solved for one. Tells
  /// whether that changed anything.
  bool unify(const Dim& first, const Dim& second);

  /// What must hold at run time for the replacements to be true.
  const std::vector<Dim>& conditions() const { return conditions_; }

 private:
  std::map<int, Dim> values_;  // By the symbols' ids.
  std::vector<Dim> conditions_;
};

}  // namespace om2
