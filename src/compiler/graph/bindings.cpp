#include "compiler/graph/bindings.h"

#include <optional>

namespace om2 {
namespace {

Dim replace(const Dim& dim, const std::map<int, Dim>& values) {
  return DimSubstitution(kUsesInputSymbol, [&](const Atom& symbol) {
    const auto found = values.find(symbol.id);
    return found == values.end() ? std::nullopt : std::optional(found->second);
  })(dim);
}

/// The last symbol for which `gap` = 0 can be solved, without making an extent that might be
/// negative: a mask's length becomes past + new, and never the past's mask - new.
std::optional<std::pair<Dim, Dim>> solve(const Dim& gap) {
  std::optional<std::pair<Dim, Dim>> best;
  for (const Term& term : gap.terms()) {
    const Dim symbol(term.factors[0]);
    const int id = term.factors[0]->id;
    if (term.factors.size() != 1 || term.factors[0]->kind != Atom::Kind::kSymbol) continue;
    const Dim value = symbol - gap * term.coefficient;
    const bool solved = (term.coefficient == 1 || term.coefficient == -1) &&
                        value.bounds().min >= 0 && replace(value, {{id, 0}}) == value;
    if (solved && (!best || id > best->first.atom()->id)) best = {symbol, value};
  }
  return best;
}

}  // namespace

Dim Bindings::apply(const Dim& dim) const { return replace(dim, values_); }

Shape Bindings::apply(Shape shape) const {
  for (Dim& extent : shape) extent = apply(extent);
  return shape;
}

bool Bindings::unify(const Dim& first, const Dim& second) {
  const auto solution = solve(apply(first) - apply(second));
  if (!solution) return false;
  const auto& [symbol, value] = *solution;
  if (equal(symbol, value).is_constant()) return false;
  std::map<int, Dim> added = {{symbol.atom()->id, value}};
  for (auto& [id, known] : values_) known = replace(known, added);
  values_.merge(added);
  conditions_.push_back(equal(symbol, value));
  return true;
}

}  // namespace om2
