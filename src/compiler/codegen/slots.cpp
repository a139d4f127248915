#include "compiler/codegen/slots.h"

#include <fmt/core.h>

#include <utility>

namespace om2 {

std::string Slots::value(const Dim& dim) {
  return dim.is_constant() ? integer_text(dim.constant()) : fmt::format("v[{}]", slot(dim));
}

std::string Slots::number(const Dim& dim) {
  if (!dim.is_constant()) return fmt::format("kV + {}", slot(dim));
  const auto [entry, is_new] = constant_numbers_.try_emplace(dim.constant(), constants_.size());
  if (is_new) constants_.push_back(dim.constant());
  return std::to_string(entry->second);
}

bool Slots::take_overflow_risk() { return std::exchange(may_overflow_, false); }

std::map<int, size_t> Slots::symbol_slots() const {
  std::map<int, size_t> slots = symbols_;
  for (auto& [symbol, slot] : slots) slot += constants_.size();
  return slots;
}

size_t Slots::slot(const Dim& dim) {
  const Fingerprint key = dim.fingerprint();
  for (const auto& scope : scopes_) {
    if (const auto found = scope.find(key); found != scope.end()) return found->second;
  }
  if (dim.atom() != nullptr && dim.atom()->kind == Atom::Kind::kSymbol) {
    return scopes_.front()[key] = symbols_[dim.atom()->id] = variables_++;
  }
  const std::string text = evaluate(dim);
  code_.line(fmt::format("v[{}] = {};", variables_, text));
  return scopes_.back()[key] = variables_++;
}

std::string Slots::evaluate(const Dim& dim) {
  const auto times = [&](const std::string& a, const std::string& b) {
    may_overflow_ = true;
    return fmt::format("m.product({}, {})", a, b);
  };
  if (const Atom* atom = dim.atom()) {
    std::vector<std::string> args;
    args.reserve(atom->args.size());
    for (const Dim& arg : atom->args) args.push_back(value(arg));
    return atom->kind == Atom::Kind::kProduct ? times(args[0], args[1]) : atom_text(*atom, args);
  }
  const auto fits = [](Bounds bounds) { return bounds.min > INT64_MIN && bounds.max < INT64_MAX; };
  const bool surely_fits = fits(dim.bounds()) && fits((dim - dim.constant()).bounds());
  std::string sum = integer_text(dim.constant());
  for (const Term& term : dim.terms()) {
    std::string product;
    for (const AtomPtr& factor : term.factors) {
      const std::string next = value(Dim(factor));
      product = product.empty() ? next
                : surely_fits   ? fmt::format("{} * {}", product, next)
                                : times(product, next);
    }
    const std::string coefficient = integer_text(term.coefficient);
    sum += surely_fits ? fmt::format(" + {} * {}", coefficient, product)
                       : fmt::format(" + m.term({}, {})", coefficient, product);
  }
  return surely_fits ? sum : fmt::format("m.narrow({})", sum);
}

}  // namespace om2
