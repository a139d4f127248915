// The operations on Dim that leave polynomials, each with the rules that avoid doing so.
#include <algorithm>

#include "compiler/graph/dim.h"

namespace om2 {
namespace {

using Kind = Atom::Kind;

int64_t floor_div_constants(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return (-Dim(a)).constant();
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// The least that `dim` can be over its loop indices, where that is plain to see.
Dim lowest_over_indices(const Dim& dim) {
  Dim lowest = dim.constant();
  for (const Term& term : dim.terms()) {
    const bool monotone = std::ranges::all_of(
        term.factors, [](const AtomPtr& atom) { return atom->bounds.min >= 0; });
    Dim product = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      if (!monotone || atom->kind != Kind::kIndex) {
        product = product * Dim(atom);
      } else {
        product = product * (term.coefficient > 0 ? 0 : atom->args[0] - 1);
      }
    }
    lowest = lowest + product;
  }
  return lowest;
}

bool fits_half_range(const Dim& dim) {
  return dim.constant() > INT64_MIN / 2 && dim.constant() < INT64_MAX / 2;
}

bool provably_less_equal(const Dim& a, const Dim& b, int depth = 2) {
  if (a.bounds().max <= b.bounds().min) return true;
  if (!fits_half_range(a) || !fits_half_range(b)) return false;
  const Dim gap = b - a;
  if (gap.bounds().min >= 0) return true;
  if ((gap.uses() & kUsesIndex) != 0 && lowest_over_indices(gap).bounds().min >= 0) return true;
  if (depth == 0) return false;
  if (const Atom* atom = a.atom(); atom != nullptr && atom->kind == Kind::kMin) {
    for (const Dim& arg : atom->args) {
      if (provably_less_equal(arg, b, depth - 1)) return true;
    }
  }
  if (const Atom* atom = b.atom(); atom != nullptr && atom->kind == Kind::kMax) {
    for (const Dim& arg : atom->args) {
      if (provably_less_equal(a, arg, depth - 1)) return true;
    }
  }
  return false;
}

bool provably_less(const Dim& a, const Dim& b) {
  return a.bounds().max < b.bounds().min || (fits_half_range(a) && provably_less_equal(a + 1, b));
}

std::vector<Dim> in_order(const Dim& a, const Dim& b) {
  return a.fingerprint() < b.fingerprint() ? std::vector{a, b} : std::vector{b, a};
}

/// The parts of `dim` that a divisor may go into by themselves.
std::vector<Dim> divisible_parts(const Dim& dim, const Dim& divisor) {
  const bool by_term = divisor.terms().size() + (divisor.constant() != 0 ? 1 : 0) == 1;
  std::map<Fingerprint, Dim> parts;
  for (const Term& term : dim.terms()) {
    Fingerprint key;
    for (const AtomPtr& atom : term.factors) {
      if (by_term || (atom->uses & kUsesIndex) != 0) key.add(atom->fingerprint);
    }
    parts[key] = parts[key] + Dim::sum({term});
  }
  parts[{}] = parts[{}] + dim.constant();
  std::vector<Dim> result;
  result.reserve(parts.size());
  for (const auto& [key, part] : parts) result.push_back(part);
  return result;
}

/// a / b for an `a` of which no part is a multiple of b.
Dim floor_div_remainder(const Dim& a, const Dim& b) {
  if (a == 0 || (provably_less_equal(0, a) && provably_less(a, b))) return 0;
  const Bounds top = a.bounds();
  if (!b.is_constant() || b.constant() < 0) {
    const bool natural = top.min >= 0 && b.bounds().min >= 0;
    return Atom::make(Kind::kFloorDiv, {a, b}, natural ? Bounds{0, top.max} : Bounds{});
  }
  // (x / c + d) / b == (x + d * c) / (c * b): chains of strided layers stay one division deep.
  const Dim variable = a - a.constant();
  if (const Atom* inner = variable.atom(); inner != nullptr && inner->kind == Kind::kFloorDiv) {
    const Dim& c = inner->args[1];
    if (c.is_constant() && c.constant() > 0 && c.constant() < INT32_MAX &&
        b.constant() < INT32_MAX) {
      return floor_div(inner->args[0] + c * a.constant(), c * b);
    }
  }
  return Atom::make(
      Kind::kFloorDiv, {a, b},
      {floor_div_constants(top.min, b.constant()), floor_div_constants(top.max, b.constant())});
}

}  // namespace

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0) return 0;
  if (a.is_constant() && b.is_constant()) return floor_div_constants(a.constant(), b.constant());
  Dim quotient;
  Dim rest;
  for (const Dim& part : divisible_parts(a, b)) {
    if (part.is_constant() && b.is_constant()) {
      const Dim whole = floor_div(part, b);
      quotient = quotient + whole;
      rest = rest + (part - whole * b);
    } else if (const std::optional<Dim> whole = exact_div(part, b)) {
      quotient = quotient + *whole;
    } else {
      rest = rest + part;
    }
  }
  return quotient + floor_div_remainder(rest, b);
}

Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a + b - 1, b); }

// No atom of its own: written like this, it cancels against the matching quotient.
Dim floor_mod(const Dim& a, const Dim& b) { return a - b * floor_div(a, b); }

Dim min(const Dim& a, const Dim& b) {
  if (provably_less_equal(a, b)) return a;
  if (provably_less_equal(b, a)) return b;
  return Atom::make(
      Kind::kMin, in_order(a, b),
      {std::min(a.bounds().min, b.bounds().min), std::min(a.bounds().max, b.bounds().max)});
}

Dim max(const Dim& a, const Dim& b) {
  if (provably_less_equal(b, a)) return a;
  if (provably_less_equal(a, b)) return b;
  return Atom::make(
      Kind::kMax, in_order(a, b),
      {std::max(a.bounds().min, b.bounds().min), std::max(a.bounds().max, b.bounds().max)});
}

Dim select(const Dim& condition, const Dim& a, const Dim& b) {
  if (condition.is_constant()) return condition.constant() != 0 ? a : b;
  if (a == b) return a;
  if (a == 1 && b == 0) return condition;
  if (a == 0 && b == 1) return negate(condition);
  // Exporters write where(x == c, c, x) for the sizes of Expand.
  if (condition == equal(a, b)) return b;
  return Atom::make(
      Kind::kSelect, {condition, a, b},
      {std::min(a.bounds().min, b.bounds().min), std::max(a.bounds().max, b.bounds().max)});
}

Dim less(const Dim& a, const Dim& b) {
  if (provably_less(a, b)) return 1;
  if (provably_less_equal(b, a)) return 0;
  return Atom::make(Kind::kLess, {a, b}, {0, 1});
}

Dim less_equal(const Dim& a, const Dim& b) { return negate(less(b, a)); }

Dim equal(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  if (provably_less(a, b) || provably_less(b, a)) return 0;
  return Atom::make(Kind::kEqual, in_order(a, b), {0, 1});
}

Dim both(const Dim& a, const Dim& b) { return min(a, b); }

Dim either(const Dim& a, const Dim& b) { return max(a, b); }

Dim negate(const Dim& condition) { return 1 - condition; }

DimSubstitution::DimSubstitution(std::vector<Dim> index)
    : DimSubstitution(kUsesIndex, [index = std::move(index)](const Atom& leaf) {
        return std::optional(index.at(leaf.id));
      }) {}

Dim DimSubstitution::operator()(const Dim& dim) {
  if ((dim.uses() & scope_) == 0) return dim;
  Dim result = dim.constant();
  for (const Term& term : dim.terms()) {
    Dim product = term.coefficient;
    for (const AtomPtr& atom : term.factors) product = product * replace(atom);
    result = result + product;
  }
  return result;
}

Dim DimSubstitution::replace(const AtomPtr& atom) {
  if ((atom->uses & scope_) == 0) return Dim(atom);
  if (const auto found = done_.find(atom->fingerprint); found != done_.end()) return found->second;
  const auto arg = [&](size_t position) { return (*this)(atom->args[position]); };
  const auto rebuild = [&]() -> Dim {
    switch (atom->kind) {
      case Kind::kSymbol:
      case Kind::kIndex:
        return rule_(*atom).value_or(Dim(atom));
      case Kind::kFloorDiv:
        return floor_div(arg(0), arg(1));
      case Kind::kMin:
        return min(arg(0), arg(1));
      case Kind::kMax:
        return max(arg(0), arg(1));
      case Kind::kLess:
        return less(arg(0), arg(1));
      case Kind::kEqual:
        return equal(arg(0), arg(1));
      case Kind::kSelect:
        return select(arg(0), arg(1), arg(2));
      case Kind::kProduct:
        break;
    }
    return arg(0) * arg(1);
  };
  return done_[atom->fingerprint] = rebuild();
}

int64_t sample(const Dim& dim, int64_t extent) {
  if (dim.is_constant()) return dim.constant();
  DimSubstitution at_sample(~Uses{0}, [extent](const Atom& leaf) {
    return std::optional<Dim>(std::clamp(extent, leaf.bounds.min, leaf.bounds.max));
  });
  return at_sample(dim).constant();
}

}  // namespace om2
