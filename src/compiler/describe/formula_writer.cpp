#include "compiler/describe/formula_writer.h"

#include "base/error.h"

namespace om2 {

using enum Formula::Op;

FormulaId FormulaWriter::add(Formula formula) {
  const auto [entry, is_new] = ids_.try_emplace(formula, static_cast<FormulaId>(formulas_.size()));
  if (is_new) formulas_.push_back(std::move(formula));
  return entry->second;
}

FormulaId FormulaWriter::apply(Formula::Op op, FormulaId a, FormulaId b) {
  const Formula neutral{kNumber, op == kMultiply ? 1 : 0};
  if (op == kAdd || op == kMultiply) {
    if (formulas_[a] == neutral) return b;
    if (formulas_[b] == neutral) return a;
  }
  if (formulas_[a].op != kNumber || formulas_[b].op != kNumber) return add({op, 0, {a, b}});
  const Formula steps[] = {formulas_[a], formulas_[b], {op, 0, {0, 1}}};
  return of(*om2::foresee(steps, {}).back());
}

FormulaId FormulaWriter::of(const Dim& dim) {
  if (dim.is_constant()) return add({kNumber, dim.constant()});
  const Fingerprint key = dim.fingerprint();
  if (const auto found = dims_.find(key); found != dims_.end()) return found->second;
  if (const Atom* atom = dim.atom()) return dims_[key] = of_atom(*atom, key);
  FormulaId sum = of(dim.constant());
  for (const Term& term : dim.terms()) {
    std::vector<Dim> factors = {term.coefficient};
    for (const AtomPtr& factor : term.factors) factors.emplace_back(factor);
    sum = apply(kAdd, sum, product_of(factors));
  }
  return dims_[key] = sum;
}

FormulaId FormulaWriter::of_atom(const Atom& atom, const Fingerprint& key) {
  const auto with_args = [&](Formula::Op op) { return add({op, 0, of_each(atom.args)}); };
  switch (atom.kind) {
    case Atom::Kind::kSymbol: {
      const auto foreseen = foreseen_.find(key);
      const FormulaId value = foreseen != foreseen_.end() ? foreseen->second : add({kUnknown});
      const auto slot = slots_.find(atom.id);
      return slot == slots_.end() ? value
                                  : add({kSlot, static_cast<int64_t>(slot->second), {value}});
    }
    case Atom::Kind::kFloorDiv:
      return with_args(kFloorDiv);
    case Atom::Kind::kMin:
      return with_args(kMin);
    case Atom::Kind::kMax:
      return with_args(kMax);
    case Atom::Kind::kLess:
      return with_args(kLess);
    case Atom::Kind::kEqual:
      return with_args(kEqual);
    case Atom::Kind::kSelect:
      return with_args(kSelect);
    case Atom::Kind::kProduct:
      return with_args(kMultiply);
    case Atom::Kind::kIndex:
      break;
  }
  throw_internal("an extent depends on a loop index");
}

std::vector<FormulaId> FormulaWriter::of_each(const std::vector<Dim>& dims) {
  std::vector<FormulaId> ids;
  ids.reserve(dims.size());
  for (const Dim& dim : dims) ids.push_back(of(dim));
  return ids;
}

FormulaId FormulaWriter::product_of(const std::vector<Dim>& dims) {
  // The constants come first, so that they fold into one.
  FormulaId product = of(1);
  for (const bool constants : {true, false}) {
    for (const Dim& dim : dims) {
      if (dim.is_constant() == constants) product = apply(kMultiply, product, of(dim));
    }
  }
  return product;
}

}  // namespace om2
