#pragma once

#include <optional>
#include <vector>

#include "archive/form.h"
#include "compiler/graph/graph.h"

namespace om2 {

std::vector<Dim> strides_in_order(const Shape& shape, const AxisOrder& order);

/// Where a tensor's elements are: at offset + dot(index, strides) in a buffer, counted in elements.
struct Storage {
  int buffer = -1;
  Dim offset;
  std::vector<Dim> strides;
};

bool is_unit_stride(const Shape& shape, const Storage& storage, size_t axis);
bool lies_in_order(const Shape& shape, const Storage& storage, const AxisOrder& order);
bool is_dense(const Shape& shape, const Storage& storage);
/// The axes from the widest stride to the narrowest.
AxisOrder order_of(const Shape& shape, const Storage& storage);
/// The stride with which `axes`, the outermost first, can be walked as if they were one.
std::optional<Dim> merged_stride(const Shape& shape, const std::vector<Dim>& strides,
                                 const std::vector<size_t>& axes);

/// The part of a load's position, from the tensor's first element, that does not depend on data.
Dim position_of(const Expr& load, const std::vector<Dim>& strides);

}  // namespace om2
