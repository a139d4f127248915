// The polynomial form of Dim. The operations that make atoms are in dim_rules.cpp.
#include "compiler/graph/dim.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/error.h"

namespace om2 {
namespace {

constexpr size_t kMaxTerms = 128;
constexpr size_t kMaxDegree = 48;
constexpr int64_t kMaxSize = int64_t{1} << 40;

__extension__ using Wide = __int128;

// Bounds saturate. That is sound because the host program stops at an overflow.
int64_t saturate(Wide value) {
  return static_cast<int64_t>(std::clamp<Wide>(value, INT64_MIN, INT64_MAX));
}

Bounds add_bounds(Bounds a, Bounds b) {
  const bool open_below = a.min == INT64_MIN || b.min == INT64_MIN;
  const bool open_above = a.max == INT64_MAX || b.max == INT64_MAX;
  return {
      open_below && a.min != a.max && b.min != b.max ? INT64_MIN : saturate(Wide{a.min} + b.min),
      open_above && a.min != a.max && b.min != b.max ? INT64_MAX : saturate(Wide{a.max} + b.max)};
}

Bounds multiply_bounds(Bounds a, Bounds b) {
  const auto [low, high] = std::minmax(
      {Wide{a.min} * b.min, Wide{a.min} * b.max, Wide{a.max} * b.min, Wide{a.max} * b.max});
  return {saturate(low), saturate(high)};
}

// Constants wrap, as int64 tensors do.
int64_t wrap(Wide value) { return static_cast<int64_t>(value); }

bool atom_before(const AtomPtr& a, const AtomPtr& b) { return a->fingerprint < b->fingerprint; }

// By degree, then by factors. Multiplication keeps this order, which long division relies on.
bool term_before(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, atom_before);
}

std::vector<Term> all_terms(const Dim& dim) {
  std::vector<Term> terms(dim.terms().begin(), dim.terms().end());
  if (dim.constant() != 0) terms.push_back({dim.constant(), {}});
  return terms;
}

size_t degree(const Dim& dim) { return dim.is_constant() ? 0 : dim.terms()[0].factors.size(); }

Dim finish_atom(Atom atom) {
  if (atom.bounds.min == atom.bounds.max) return atom.bounds.min;
  atom.fingerprint.add(static_cast<int64_t>(atom.kind)).add(atom.id);
  for (const Dim& arg : atom.args) atom.fingerprint.add(arg.fingerprint());
  return Dim(std::make_shared<const Atom>(std::move(atom)));
}

}  // namespace

struct Dim::Polynomial {
  std::vector<Term> terms;
  Bounds bounds{0, 0};
  Uses uses = 0;
  int64_t size = 0;
  Fingerprint fingerprint;
};

Dim::Dim(const AtomPtr& atom) : Dim(sum({{1, {atom}}})) {}

Dim Dim::sum(std::vector<Term> terms, int64_t constant) {
  std::ranges::sort(terms, term_before);
  Polynomial result;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = wrap(Wide{constant} + term.coefficient);
    } else if (result.terms.empty() || term_before(result.terms.back(), term)) {
      result.terms.push_back(std::move(term));
    } else {
      int64_t& coefficient = result.terms.back().coefficient;
      coefficient = wrap(Wide{coefficient} + term.coefficient);
    }
  }
  std::erase_if(result.terms, [](const Term& term) { return term.coefficient == 0; });
  Dim dim(constant);
  if (result.terms.empty()) return dim;
  for (const Term& term : result.terms) {
    Bounds bounds{term.coefficient, term.coefficient};
    result.fingerprint.add(term.coefficient);
    for (const AtomPtr& factor : term.factors) {
      bounds = multiply_bounds(bounds, factor->bounds);
      result.uses |= factor->uses;
      result.size = std::min(result.size + factor->size, kMaxSize);
      result.fingerprint.add(factor->fingerprint);
    }
    result.bounds = add_bounds(result.bounds, bounds);
  }
  dim.polynomial_ = std::make_shared<const Polynomial>(std::move(result));
  return dim;
}

Dim Dim::symbol(int id, Bounds bounds, Uses kind) {
  return finish_atom({Atom::Kind::kSymbol, id, {}, bounds, kind, 1, {}});
}

Dim Dim::index(int axis, const Dim& extent) {
  if (axis >= kMaxIndices) {
    throw Error(Fault::kUnsupported, fmt::format("it needs over {} nested loops", kMaxIndices),
                "use tensors of lower rank");
  }
  const Bounds bounds{0, std::max<int64_t>(extent.bounds().max, 1) - 1};
  return finish_atom({Atom::Kind::kIndex, axis, {extent}, bounds, index_bit(axis), 1, {}});
}

Dim Atom::make(Kind kind, std::vector<Dim> args, Bounds bounds) {
  Atom atom{kind, 0, std::move(args), bounds, 0, 1, {}};
  for (const Dim& arg : atom.args) {
    atom.uses |= arg.uses();
    atom.size = std::min(atom.size + arg.size(), kMaxSize);
  }
  return finish_atom(std::move(atom));
}

std::span<const Term> Dim::terms() const {
  return polynomial_ ? std::span(polynomial_->terms) : std::span<const Term>();
}

const Atom* Dim::atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms()[0];
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

Bounds Dim::bounds() const {
  const Bounds constant{constant_, constant_};
  return polynomial_ ? add_bounds(polynomial_->bounds, constant) : constant;
}

Uses Dim::uses() const { return polynomial_ ? polynomial_->uses : 0; }

int64_t Dim::size() const { return polynomial_ ? polynomial_->size : 0; }

Fingerprint Dim::fingerprint() const {
  Fingerprint fingerprint = polynomial_ ? polynomial_->fingerprint : Fingerprint{};
  return fingerprint.add(constant_);
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_ || a.is_constant() != b.is_constant()) return false;
  return a.is_constant() || a.polynomial_->fingerprint == b.polynomial_->fingerprint;
}

Dim operator+(const Dim& a, const Dim& b) {
  const int64_t constant = wrap(Wide{a.constant()} + b.constant());
  if (a.is_constant() && b.is_constant()) return constant;
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return Dim::sum(std::move(terms), constant);
}

Dim operator-(const Dim& a) { return a * -1; }

Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return wrap(Wide{a.constant()} * b.constant());
  if (a == 1 || b == 0) return b;
  if (b == 1 || a == 0) return a;
  const std::vector<Term> left = all_terms(a);
  const std::vector<Term> right = all_terms(b);
  const bool multiplies_out = left.size() > 1 && right.size() > 1;
  if ((multiplies_out && left.size() * right.size() > kMaxTerms) ||
      degree(a) + degree(b) > kMaxDegree) {
    return Atom::make(Atom::Kind::kProduct, {a, b}, multiply_bounds(a.bounds(), b.bounds()));
  }
  std::vector<Term> terms;
  for (const Term& x : left) {
    for (const Term& y : right) {
      Term& term = terms.emplace_back(Term{wrap(Wide{x.coefficient} * y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), atom_before);
    }
  }
  return Dim::sum(std::move(terms));
}

std::optional<Dim> exact_div(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  const Term divisor = all_terms(b)[0];
  Dim quotient;
  Dim rest = a;
  for (size_t step = 0; step < kMaxTerms && rest != 0; ++step) {
    const Term lead = all_terms(rest)[0];
    if (Wide{lead.coefficient} % divisor.coefficient != 0 ||
        !std::ranges::includes(lead.factors, divisor.factors, atom_before)) {
      return std::nullopt;
    }
    Term term{wrap(Wide{lead.coefficient} / divisor.coefficient), {}};
    std::ranges::set_difference(lead.factors, divisor.factors, std::back_inserter(term.factors),
                                atom_before);
    const Dim part = Dim::sum({term});
    quotient = quotient + part;
    rest = rest - part * b;
  }
  return rest == 0 ? std::optional(quotient) : std::nullopt;
}

std::optional<Linear> linear_in(const Dim& dim, int axis) {
  std::vector<Term> rest;
  std::vector<Term> stride;
  for (Term term : dim.terms()) {
    const auto varies = [axis](const AtomPtr& atom) { return (atom->uses & index_bit(axis)) != 0; };
    const auto found = std::ranges::find_if(term.factors, varies);
    if (found == term.factors.end()) {
      rest.push_back(std::move(term));
      continue;
    }
    if ((*found)->kind != Atom::Kind::kIndex || std::erase_if(term.factors, varies) != 1) {
      return std::nullopt;
    }
    stride.push_back(std::move(term));
  }
  return Linear{Dim::sum(std::move(rest), dim.constant()), Dim::sum(std::move(stride))};
}

std::string to_string(const Dim& dim) {
  if (dim.size() > 200) return fmt::format("<{:08x}>", dim.fingerprint().low & 0xffffffff);
  constexpr const char* kNames[] = {"s",    "i",     "div",    "min",    "max",
                                    "less", "equal", "select", "product"};
  std::vector<std::string> parts;
  for (const Term& term : dim.terms()) {
    std::vector<std::string> factors;
    for (const AtomPtr& atom : term.factors) {
      std::string text = kNames[static_cast<int>(atom->kind)];
      if (atom->kind == Atom::Kind::kSymbol || atom->kind == Atom::Kind::kIndex) {
        text += std::to_string(atom->id);
      } else {
        for (const Dim& arg : atom->args) {
          text += (&arg == atom->args.data() ? "(" : ", ") + to_string(arg);
        }
        text += ')';
      }
      factors.push_back(text);
    }
    std::ranges::sort(factors);
    if (term.coefficient != 1) factors.push_back(std::to_string(term.coefficient));
    std::string& part = parts.emplace_back();
    for (const std::string& factor : factors) part += (part.empty() ? "" : "*") + factor;
  }
  std::ranges::sort(parts);
  if (parts.empty() || dim.constant() != 0) parts.push_back(std::to_string(dim.constant()));
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "" : " + ") + part;
  return text;
}

}  // namespace om2
