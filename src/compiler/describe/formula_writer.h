#pragma once

#include <map>
#include <vector>

#include "archive/formula.h"
#include "compiler/graph/shape.h"

namespace om2 {

/// Turns Dims into a list of formulas, in which each is written once.
class FormulaWriter {
 public:
  /// `slots` gives the frame's slot of each symbol, by its id.
  explicit FormulaWriter(const std::map<int, size_t>& slots) : slots_(slots) { of(0); }

  FormulaId of(const Dim& dim);
  std::vector<FormulaId> of_each(const std::vector<Dim>& dims);
  FormulaId add(Formula formula);
  FormulaId apply(Formula::Op op, FormulaId a, FormulaId b);
  /// Unlike a Dim, it may be too large for int64.
  FormulaId product_of(const std::vector<Dim>& dims);

  /// Says what a run will bind a symbol to. It has no effect once the symbol has been used.
  void foresee(const Dim& symbol, FormulaId value) { foreseen_[symbol.fingerprint()] = value; }

  std::vector<Formula> finish() && { return std::move(formulas_); }

 private:
  FormulaId of_atom(const Atom& atom, const Fingerprint& key);

  const std::map<int, size_t>& slots_;
  std::vector<Formula> formulas_;
  std::map<Formula, FormulaId> ids_;
  std::map<Fingerprint, FormulaId> dims_;
  std::map<Fingerprint, FormulaId> foreseen_;
};

}  // namespace om2
