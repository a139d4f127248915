#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/graph/fingerprint.h"

namespace om2 {

/// Both ends included.
struct Bounds {
  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;
};

/// What an expression depends on: a bit for each loop index, and one for each kind of symbol.
using Uses = uint64_t;
constexpr int kMaxIndices = 62;
constexpr Uses kUsesIndex = (Uses{1} << kMaxIndices) - 1;
constexpr Uses kUsesInputSymbol = Uses{1} << 62;  // Known from the shapes of the model's inputs.
constexpr Uses kUsesLateSymbol = Uses{1} << 63;   // Known only once some of the model has run.
constexpr Uses index_bit(int axis) { return Uses{1} << axis; }

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

struct Term {
  int64_t coefficient;
  std::vector<AtomPtr> factors;  // Sorted; never empty within a Dim.
};

/// A symbolic integer: an extent, a stride, an index into a tensor, or a condition (0 or 1).
/// It is kept as a polynomial in normal form, so that equal expressions mostly compare equal.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)
  explicit Dim(const AtomPtr& atom);
  static Dim sum(std::vector<Term> terms, int64_t constant = 0);

  static Dim symbol(int id, Bounds bounds, Uses kind);
  /// The counter of loop `axis`, which runs from 0 to extent - 1.
  static Dim index(int axis, const Dim& extent);

  bool is_constant() const { return polynomial_ == nullptr; }
  /// The value of a constant; otherwise the constant term.
  int64_t constant() const { return constant_; }
  std::span<const Term> terms() const;
  /// The atom that this is, with nothing added or multiplied; else null.
  const Atom* atom() const;

  Bounds bounds() const;
  Uses uses() const;
  int64_t size() const;  // Atoms in the expression, written out as a tree.
  Fingerprint fingerprint() const;

  /// True only when provably equal. For a condition that is tested at run time, see equal().
  friend bool operator==(const Dim& a, const Dim& b);

 private:
  struct Polynomial;
  int64_t constant_;
  std::shared_ptr<const Polynomial> polynomial_;
};

/// What a polynomial cannot express.
struct Atom {
  enum class Kind : uint8_t {
    kSymbol,
    kIndex,  // Its argument is the extent.
    kFloorDiv,
    kMin,
    kMax,
    kLess,
    kEqual,
    kSelect,
    kProduct,  // Of two polynomials too long to multiply out.
  };
  Kind kind;
  int id;  // A symbol's number, or an index's axis.
  std::vector<Dim> args;
  Bounds bounds;
  Uses uses;
  int64_t size;
  Fingerprint fingerprint;

  static Dim make(Kind kind, std::vector<Dim> args, Bounds bounds);
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);

/// a / b, if the polynomials divide without remainder.
std::optional<Dim> exact_div(const Dim& a, const Dim& b);
/// Division by zero gives no defined value, but does not trap.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim floor_mod(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim select(const Dim& condition, const Dim& a, const Dim& b);

Dim less(const Dim& a, const Dim& b);
Dim less_equal(const Dim& a, const Dim& b);
Dim equal(const Dim& a, const Dim& b);
Dim both(const Dim& a, const Dim& b);
Dim either(const Dim& a, const Dim& b);
Dim negate(const Dim& condition);

/// Replaces the symbols and indices that `scope` selects, simplifying as it goes.
class DimSubstitution {
 public:
  using Rule = std::function<std::optional<Dim>(const Atom& leaf)>;
  DimSubstitution(Uses scope, Rule rule) : scope_(scope), rule_(std::move(rule)) {}
  /// Index number i becomes index[i].
  explicit DimSubstitution(std::vector<Dim> index);

  Dim operator()(const Dim& dim);

 private:
  Dim replace(const AtomPtr& atom);

  Uses scope_;
  Rule rule_;
  std::map<Fingerprint, Dim> done_;
};

/// The value when every symbol is as near to `extent` as its bounds allow: a guide for choices that
/// affect speed only.
int64_t sample(const Dim& dim, int64_t extent = 64);

/// Writes `dim` as rest + stride * index, where neither depends on the index of `axis`.
struct Linear {
  Dim rest;
  Dim stride;
};
std::optional<Linear> linear_in(const Dim& dim, int axis);

std::string to_string(const Dim& dim);

}  // namespace om2
