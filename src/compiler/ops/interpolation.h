// Reading a tensor between its elements.
#pragma once

#include <vector>

#include "compiler/graph/builder.h"

namespace om2 {

struct Filter {
  enum class Kind : uint8_t { kNearest, kLinear, kCubic };
  /// What is read past the ends. kMirror repeats the last element, and kReflect does not.
  enum class Border : uint8_t { kZero, kClamp, kMirror, kReflect };

  Kind kind;
  Border border;
  double cubic_coefficient = -0.75;
  /// For antialiasing: distances are multiplied by `squeeze`, so it reaches `radius` elements.
  Expr squeeze = {};
  Dim radius = kind == Kind::kCubic ? 2 : 1;
};

/// For each of many points, the elements along one axis that it is made of: [point..., tap].
struct Samples {
  Value* positions;  // Always in range, if the axis is not empty.
  Value* weights;

  Dim taps() const { return weights->shape.back(); }
};

/// `coordinate` gives a point's place on an axis of `extent`, as a float. Nearest rounds to even.
Samples sample_axis(Builder& b, const Shape& points, const Dim& extent, const Filter& filter,
                    const Builder::Element& coordinate);

/// One term of the sum that interpolates x, along an axis for each of `axes` from `axis` on.
/// `at` gives the position on its other axes.
Expr weighted_element(Value* x, const Index& at, size_t axis, const std::vector<Samples>& axes,
                      const Index& point, const Index& taps);

/// An int64 that is kept within an axis which is not empty.
Expr clamp_position(const Expr& position, const Dim& extent);

/// Requires that x has elements on its axes from `first` on, if any are needed.
void require_samples(Builder& b, const Value* x, size_t first, const Shape& output);

}  // namespace om2
