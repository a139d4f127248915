#include "compiler/plan/storage.h"

#include <algorithm>
#include <numeric>

namespace om2 {

AxisOrder row_major(size_t rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder with_innermost(size_t rank, size_t axis) {
  AxisOrder order = row_major(rank);
  if (std::erase(order, axis) != 0) order.push_back(axis);
  return order;
}

std::vector<Dim> strides_in_order(const Shape& shape, const AxisOrder& order) {
  std::vector<Dim> strides(shape.size());
  Dim stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride = stride * shape[*axis];
  }
  return strides;
}

bool is_unit_stride(const Shape& shape, const Storage& storage, size_t axis) {
  return shape[axis] == 1 || storage.strides[axis] == 1;
}

bool is_dense(const Shape& shape, const Storage& storage) {
  return merged_stride(shape, storage.strides, row_major(shape.size())) == Dim(1);
}

AxisOrder order_of(const Shape& shape, const Storage& storage) {
  std::vector<int64_t> widths;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t stride = sample(storage.strides[axis]);
    widths.push_back(shape[axis] == 1 || stride == 0 ? INT64_MAX : std::max(stride, -stride));
  }
  AxisOrder order = row_major(shape.size());
  std::ranges::stable_sort(order, std::greater(), [&](size_t axis) { return widths[axis]; });
  return order;
}

std::optional<Dim> merged_stride(const Shape& shape, const std::vector<Dim>& strides,
                                 const std::vector<size_t>& axes) {
  std::optional<Dim> stride;
  Dim count = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (shape[*axis] == 1) continue;
    if (!stride) stride = strides[*axis];
    if (strides[*axis] != *stride * count) return std::nullopt;
    count = count * shape[*axis];
  }
  return stride.value_or(1);
}

Dim position_of(const Expr& load, const std::vector<Dim>& strides) {
  Dim position;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (load.arg(axis).op() == Op::kDim) position = position + load.arg(axis)->dim * strides[axis];
  }
  return position;
}

}  // namespace om2
