#include "compiler/graph/shape.h"

#include <algorithm>

namespace om2 {

Shape to_shape(std::span<const int64_t> extents) { return {extents.begin(), extents.end()}; }

std::optional<std::vector<int64_t>> fixed_extents(const Shape& shape) {
  std::vector<int64_t> extents;
  for (const Dim& dim : shape) {
    if (!dim.is_constant()) return std::nullopt;
    extents.push_back(dim.constant());
  }
  return extents;
}

std::vector<Dim> part(const std::vector<Dim>& dims, size_t begin, size_t end) {
  end = std::min(end, dims.size());
  begin = std::min(begin, end);
  return {dims.begin() + static_cast<ptrdiff_t>(begin), dims.begin() + static_cast<ptrdiff_t>(end)};
}

std::vector<Dim> join(std::vector<Dim> first, const std::vector<Dim>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Dim product(const std::vector<Dim>& dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

Uses uses_of(const std::vector<Dim>& dims) {
  Uses uses = 0;
  for (const Dim& dim : dims) uses |= dim.uses();
  return uses;
}

std::vector<Dim> dense_strides(const Shape& shape) {
  std::vector<Dim> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

Dim dot(const Index& index, const std::vector<Dim>& strides) {
  Dim sum;
  for (size_t axis = 0; axis < index.size(); ++axis) sum = sum + index[axis] * strides[axis];
  return sum;
}

Index loop_index(const Shape& shape, size_t first_axis) {
  Index index;
  for (const Dim& extent : shape) {
    index.push_back(Dim::index(static_cast<int>(first_axis + index.size()), extent));
  }
  return index;
}

Index unflatten(const Dim& flat, const Shape& shape) {
  const std::vector<Dim> strides = dense_strides(shape);
  Index index;
  Dim outer;  // The flat position among the axes so far.
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) {
      index.emplace_back(0);
      continue;
    }
    const Dim here = floor_div(flat, strides[axis]);
    index.push_back(here - outer * shape[axis]);
    outer = here;
  }
  return index;
}

Index reshape_index(const Index& index, const Shape& from, const Shape& to) {
  // Peel off the shortest leading groups of axes that hold the same number of elements, so that
  // axes which a reshape leaves alone stay out of its divisions.
  Dim from_count = 1;
  for (size_t i = 0; i < from.size(); ++i) {
    from_count = from_count * from[i];
    Dim to_count = 1;
    for (size_t j = 0; j < to.size() && from_count != 0; ++j) {
      to_count = to_count * to[j];
      if (from_count != to_count) continue;
      const Dim flat = dot(part(index, 0, i + 1), dense_strides(part(from, 0, i + 1)));
      return join(unflatten(flat, part(to, 0, j + 1)),
                  reshape_index(part(index, i + 1), part(from, i + 1), part(to, j + 1)));
    }
  }
  if (!from.empty() && !to.empty() && from.back() == to.back()) {
    return join(reshape_index(part(index, 0, from.size() - 1), part(from, 0, from.size() - 1),
                              part(to, 0, to.size() - 1)),
                {index.back()});
  }
  return unflatten(dot(index, dense_strides(from)), to);
}

std::optional<Strided> as_strided(const Dim& position, size_t rank) {
  Strided strided{position, {}};
  for (size_t axis = 0; axis < rank; ++axis) {
    const std::optional<Linear> linear = linear_in(strided.offset, static_cast<int>(axis));
    if (!linear || (linear->stride.uses() & kUsesIndex) != 0) return std::nullopt;
    strided.offset = linear->rest;
    strided.strides.push_back(linear->stride);
  }
  return strided;
}

std::string to_string(const std::vector<Dim>& dims) {
  std::string text;
  for (const Dim& dim : dims) text += (text.empty() ? "" : ", ") + to_string(dim);
  return "[" + text + "]";
}

}  // namespace om2
