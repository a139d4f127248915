// Part of custom_op.hpp: arithmetic on extents that may be known only when the model runs.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <vector>

#include "om2/custom_op.h"

namespace om2::op {

namespace detail {
/// The step in hand, which does the arithmetic.
inline thread_local om2_op_infer* inferring = nullptr;
}  // namespace detail

/// A comparison of extents, for Infer::require. It is no bool, as its truth may depend on the run.
class Condition {
 public:
  Condition(bool holds) : truth_{holds ? 1 : 0, 0} {}
  explicit Condition(om2_extent truth) : truth_(truth) {}

  om2_extent get() const { return truth_; }

 private:
  om2_extent truth_;
};

/// An integer that may be known only when the model runs. It is valid within one call of infer.
class Extent {
 public:
  Extent(int64_t value = 0) : extent_{value, 0} {}
  explicit Extent(om2_extent extent) : extent_(extent) {}

  om2_extent get() const { return extent_; }
  /// The value, if the compiler knows it.
  std::optional<int64_t> known() const {
    return extent_.open == 0 ? std::optional(extent_.value) : std::nullopt;
  }

  friend Extent operator+(Extent a, Extent b) { return combine(OM2_EXTENT_ADD, a, b); }
  friend Extent operator-(Extent a, Extent b) { return combine(OM2_EXTENT_SUBTRACT, a, b); }
  friend Extent operator*(Extent a, Extent b) { return combine(OM2_EXTENT_MULTIPLY, a, b); }
  /// Rounds down.
  friend Extent operator/(Extent a, Extent b) { return combine(OM2_EXTENT_DIVIDE, a, b); }
  friend Extent operator%(Extent a, Extent b) { return a - a / b * b; }
  friend Extent min(Extent a, Extent b) { return combine(OM2_EXTENT_MIN, a, b); }
  friend Extent max(Extent a, Extent b) { return combine(OM2_EXTENT_MAX, a, b); }
  Extent& operator+=(Extent other) { return *this = *this + other; }
  Extent& operator-=(Extent other) { return *this = *this - other; }
  Extent& operator*=(Extent other) { return *this = *this * other; }
  Extent& operator/=(Extent other) { return *this = *this / other; }

  friend Condition operator==(Extent a, Extent b) { return holds(combine(OM2_EXTENT_EQUAL, a, b)); }
  friend Condition operator!=(Extent a, Extent b) { return combine(OM2_EXTENT_EQUAL, a, b) == 0; }
  friend Condition operator<(Extent a, Extent b) { return holds(combine(OM2_EXTENT_LESS, a, b)); }
  friend Condition operator>=(Extent a, Extent b) { return combine(OM2_EXTENT_LESS, a, b) == 0; }
  friend Condition operator>(Extent a, Extent b) { return b < a; }
  friend Condition operator<=(Extent a, Extent b) { return b >= a; }

 private:
  static Extent combine(int32_t operation, Extent a, Extent b) {
    om2_op_infer* infer = detail::inferring;
    if (infer == nullptr) throw std::logic_error("an Extent is used outside infer");
    return Extent(infer->combine(infer, operation, a.extent_, b.extent_));
  }
  static Condition holds(Extent truth) { return Condition(truth.extent_); }

  om2_extent extent_;
};

using Shape = std::vector<Extent>;

/// The number of elements.
inline Extent product(const Shape& shape) {
  Extent count = 1;
  for (const Extent extent : shape) count *= extent;
  return count;
}

}  // namespace om2::op
