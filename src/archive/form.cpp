#include "archive/form.h"

#include <numeric>
#include <utility>

namespace om2 {
namespace {

int64_t count_along(const std::vector<Panels::Axis>& axes) {
  int64_t count = 1;
  for (const Panels::Axis& axis : axes) count *= axis.extent;
  return count;
}

}  // namespace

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

AxisOrder with_outermost(size_t rank, size_t axis) {
  AxisOrder order = row_major(rank);
  if (std::erase(order, axis) != 0) order.insert(order.begin(), axis);
  return order;
}

std::vector<int64_t> Panels::packed_shape() const {
  return {count_along(matrices), (columns.extent + kPanelColumns - 1) / kPanelColumns,
          count_along(rows), kPanelColumns};
}

bool same_bytes(const TensorForm& a, const TensorForm& b, std::span<const int64_t> shape) {
  if (std::ranges::find(shape, 0) != shape.end()) return true;
  if (a.type != b.type || a.panels != b.panels) return false;
  const auto is_wide = [&](size_t axis) { return shape[axis] != 1; };
  auto other = b.order.begin();
  for (const size_t axis : a.order) {
    if (!is_wide(axis)) continue;
    other = std::find_if(other, b.order.end(), is_wide);
    if (*other++ != axis) return false;
  }
  return true;
}

Rearrangement::Rearrangement(const Panels& panels)
    : offset_(panels.offset), columns_(panels.columns), width_(kPanelColumns), padded_(true) {
  for (const Panels::Axis& axis : panels.matrices) loops_.push_back({axis.extent, axis.stride});
  loops_.push_back(column_pieces());
  for (const Panels::Axis& axis : panels.rows) loops_.push_back({axis.extent, axis.stride});
  target_elements_ = kPanelColumns;
  for (auto loop = loops_.rbegin(); loop != loops_.rend(); ++loop) {
    loop->target_stride = std::exchange(target_elements_, target_elements_ * loop->extent);
  }
}

Rearrangement::Rearrangement(std::span<const int64_t> shape, const AxisOrder& from,
                             const AxisOrder& to)
    : width_(kLongestRun), padded_(false) {
  std::vector<int64_t> strides(shape.size());
  int64_t stride = 1;
  for (auto axis = from.rbegin(); axis != from.rend(); ++axis) {
    strides[*axis] = std::exchange(stride, stride * shape[*axis]);
  }
  // The columns are as many of the target's inner axes as the source steps through evenly.
  auto axis = to.rbegin();
  for (; axis != to.rend(); ++axis) {
    if (columns_.extent == 1) columns_.stride = strides[*axis];
    if (shape[*axis] != 1 && strides[*axis] != columns_.stride * columns_.extent) break;
    columns_.extent *= shape[*axis];
  }
  loops_ = {column_pieces()};
  for (target_elements_ = columns_.extent; axis != to.rend(); ++axis) {
    loops_.insert(loops_.begin(), {shape[*axis], strides[*axis], target_elements_});
    target_elements_ *= shape[*axis];
  }
}

Rearrangement::Loop Rearrangement::column_pieces() const {
  return {(columns_.extent + width_ - 1) / width_, columns_.stride * width_, width_, true};
}

int64_t Rearrangement::run_count() const {
  int64_t count = 1;
  for (const Loop& loop : loops_) count *= loop.extent;
  return count;
}

Rearrangement::Run Rearrangement::run_numbered(int64_t number) const {
  Run run{.source = offset_, .source_stride = columns_.stride};
  for (auto loop = loops_.rbegin(); loop != loops_.rend(); ++loop) {
    const int64_t step = number % loop->extent;
    number /= loop->extent;
    run.source += step * loop->source_stride;
    run.target += step * loop->target_stride;
    if (loop->cuts_columns) run.count = std::min(width_, columns_.extent - step * width_);
  }
  run.padding = padded_ ? width_ - run.count : 0;
  return run;
}

}  // namespace om2
