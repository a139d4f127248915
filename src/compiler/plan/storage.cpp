#include "compiler/plan/storage.h"

#include <algorithm>

namespace om2 {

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

bool lies_in_order(const Shape& shape, const Storage& storage, const AxisOrder& order) {
  return merged_stride(shape, storage.strides, order) == Dim(1);
}

bool is_dense(const Shape& shape, const Storage& storage) {
  return lies_in_order(shape, storage, row_major(shape.size()));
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
