#include "compiler/plan/library_products.h"

#include <algorithm>
#include <functional>

#include "compiler/graph/library_epilogue.h"
#include "compiler/plan/products.h"

namespace om2 {
namespace {

/// Whether a tensor lies as a library needs it.
using Suits = std::function<bool(const Value*, const Storage&)>;

Dim count_of(const Shape& shape, const std::vector<size_t>& axes) {
  Dim count = 1;
  for (const size_t axis : axes) count = count * shape[axis];
  return count;
}

bool is_at_least(const Dim& a, const Dim& b) { return (a - b).bounds().min >= 0; }

Suits dense_in(const AxisOrder& order) {
  return [order](const Value* value, const Storage& storage) {
    return lies_in_order(value->shape, storage, order) &&
           floor_mod(storage.offset * bits_of(value->type), 128) == 0;
  };
}

Suits matrices_in(const MatrixAxes& axes, bool may_be_transposed) {
  return [=](const Value* value, const Storage& storage) {
    const std::optional<Matrices> matrices = as_matrices(value->shape, storage, axes);
    return matrices && (may_be_transposed || !matrices->transposed);
  };
}

/// Adds the task, with copies of whatever does not suit. A copy is in `order`, which must.
class LibraryTask {
 public:
  LibraryTask(const Node& node, AxisOrder order, Schedule& schedule)
      : node_(node), order_(std::move(order)), schedule_(schedule) {}

  Value* fitted(Value* value, const Suits& suits) const {
    return suits(value, schedule_.storage(value)) ? value
                                                  : schedule_.reordered(value, order_, &node_);
  }

  void add(std::vector<Value*> inputs, const Suits& suits_result, Algorithm algorithm) const {
    const LibraryEpilogue steps = LibraryEpilogue::of(node_);
    if (steps.bias != nullptr) {
      inputs.push_back(LibraryTask(node_, {0}, schedule_).fitted(steps.bias, dense_in({0})));
    }
    if (steps.residual != nullptr) inputs.push_back(fitted(steps.residual, suits_result));
    Value* output = node_.output();
    if (suits_result(output, schedule_.storage(output))) {
      return schedule_.add_task(&node_, std::move(inputs), algorithm);
    }
    Node aside = node_;
    aside.outputs = {schedule_.graph().new_value(output->type, output->shape)};
    const Node* added = schedule_.graph().new_node(std::move(aside));
    schedule_.allocate(added->output(), order_);
    schedule_.add_task(added, std::move(inputs), algorithm);
    schedule_.add_copy(output, added->output(), &node_);
  }

 private:
  const Node& node_;
  AxisOrder order_;
  Schedule& schedule_;
};

/// A dense copy of a right factor. One matrix that serves the whole batch is copied once.
Value* dense_matrices(Value* b, const Node& node, Schedule& schedule) {
  Storage storage = schedule.storage(b);
  if (!matmul_axes(node, storage.strides).right.batch.empty()) {
    return schedule.reordered(b, row_major(b->rank()), &node);
  }
  const size_t batch_rank = b->rank() - 2;
  Value* matrix = schedule.graph().new_value(b->type, part(b->shape, batch_rank));
  storage.strides = part(storage.strides, batch_rank);
  schedule.place(matrix, storage);
  storage = schedule.storage(schedule.reordered(matrix, row_major(2), &node));
  storage.strides = join(Shape(batch_rank), storage.strides);
  Value* broadcast = schedule.graph().new_value(b->type, b->shape);
  schedule.place(broadcast, storage);
  return broadcast;
}

}  // namespace

MatmulAxes matmul_axes(const Node& node, const std::vector<Dim>& right_strides) {
  const size_t rank = node.output()->rank();
  if (node.is<Conv>()) return {{{}, pixel_axes(rank), 1}, {{}, {1}, 0}};
  const std::vector<size_t> batch = row_major(rank - 2);
  const bool has_one_right = std::ranges::all_of(batch, [&](size_t axis) {
    return right_strides[axis] == 0 || node.output()->shape[axis] == 1;
  });
  // Then the left's batch counts as more rows.
  if (has_one_right) return {{{}, row_major(rank - 1), rank - 1}, {{}, {rank - 2}, rank - 1}};
  const MatrixAxes axes = {batch, {rank - 2}, rank - 1};
  return {axes, axes};
}

std::optional<Matrices> as_matrices(const Shape& shape, const Storage& storage,
                                    const MatrixAxes& axes) {
  Matrices matrices{count_of(shape, axes.batch), count_of(shape, axes.rows), shape[axes.column]};
  const std::optional<Dim> batch_stride = merged_stride(shape, storage.strides, axes.batch);
  const std::optional<Dim> row_stride = merged_stride(shape, storage.strides, axes.rows);
  if (matrices.batch * matrices.rows * matrices.columns == 0) {
    matrices.leading = matrices.columns;
    return matrices;
  }
  if (!batch_stride || !row_stride) return std::nullopt;
  if (*batch_stride != matrices.rows * matrices.columns && !is_at_least(*batch_stride, 0)) {
    return std::nullopt;
  }
  matrices.batch_stride = matrices.batch == 1 ? 0 : *batch_stride;
  const Dim& column_stride = storage.strides[axes.column];
  matrices.leading = matrices.rows == 1 ? matrices.columns : *row_stride;
  if (is_unit_stride(shape, storage, axes.column) &&
      is_at_least(matrices.leading, matrices.columns)) {
    return matrices;
  }
  matrices.transposed = true;
  matrices.leading = column_stride;
  if (*row_stride == 1 && is_at_least(column_stride, matrices.rows)) return matrices;
  return std::nullopt;
}

void schedule_library_matmul(const Node& node, Schedule& schedule) {
  const LibraryTask task(node, row_major(node.output()->rank()), schedule);
  Value* b = node.inputs[1];
  if (!as_matrices(b->shape, schedule.storage(b),
                   matmul_axes(node, schedule.storage(b).strides).right)) {
    b = dense_matrices(b, node, schedule);
  }
  const MatrixAxes axes = matmul_axes(node, schedule.storage(b).strides).left;
  task.add({task.fitted(node.inputs[0], matrices_in(axes, true)), b}, matrices_in(axes, false),
           Algorithm::kPlain);
}

void schedule_library_conv(const Node& node, Schedule& schedule) {
  const AxisOrder channels_last = with_innermost(node.output()->rank(), 1);
  const LibraryTask task(node, channels_last, schedule);
  Value* x = schedule.contiguous_along(node.inputs[0], 1, &node);
  const bool pointwise = is_pointwise(node, schedule.storage(x));
  const Suits suits =
      pointwise ? matrices_in(matmul_axes(node, {}).left, false) : dense_in(channels_last);
  x = task.fitted(x, suits);
  task.add({x, task.fitted(node.inputs[1], dense_in(channels_last))}, suits,
           pointwise ? Algorithm::kPointwise : Algorithm::kPlain);
}

}  // namespace om2
