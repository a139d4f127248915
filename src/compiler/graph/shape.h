#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/graph/dim.h"

namespace om2 {

using Shape = std::vector<Dim>;
/// A position in a tensor: one coordinate for each axis.
using Index = std::vector<Dim>;

constexpr size_t kMaxRank = 32;

Shape to_shape(std::span<const int64_t> extents);
/// The extents, if all are constants.
std::optional<std::vector<int64_t>> fixed_extents(const Shape& shape);

/// dims[begin, end), or from `begin` on.
std::vector<Dim> part(const std::vector<Dim>& dims, size_t begin, size_t end = SIZE_MAX);
std::vector<Dim> join(std::vector<Dim> first, const std::vector<Dim>& second);

Dim product(const std::vector<Dim>& dims);
Uses uses_of(const std::vector<Dim>& dims);

/// Row-major, in elements.
std::vector<Dim> dense_strides(const Shape& shape);
Dim dot(const Index& index, const std::vector<Dim>& strides);

/// The counters of a loop nest over `shape`, numbered from `first_axis`.
Index loop_index(const Shape& shape, size_t first_axis = 0);
/// The position of the element that is number `flat` in row-major order.
Index unflatten(const Dim& flat, const Shape& shape);
/// Where the element at `index` of a tensor of shape `from` is after reshaping it to `to`.
Index reshape_index(const Index& index, const Shape& from, const Shape& to);

/// Elements lie at offset + dot(index, strides).
struct Strided {
  Dim offset;
  std::vector<Dim> strides;
};
/// The same for `position`, a function of a loop nest of `rank` axes, if it has that form.
std::optional<Strided> as_strided(const Dim& position, size_t rank);

std::string to_string(const std::vector<Dim>& dims);

}  // namespace om2
