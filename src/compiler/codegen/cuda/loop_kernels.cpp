// Kernels that are loops around generated expressions.
#include <fmt/core.h>

#include <algorithm>

#include "compiler/codegen/cuda/kernels.h"
#include "compiler/codegen/loop_nest.h"
#include "compiler/plan/layout.h"
#include "compiler/plan/schedule.h"

namespace om2::cuda {
namespace {

constexpr int kWarp = 32;
constexpr int kThreads = 128;
constexpr int kThreadsForLongRows = 512;

/// Rows cut into packs of neighbouring columns, which a thread reads and writes at once.
struct Packs {
  int64_t width;
  Dim count;
};

Packs packs_of(const Dim& columns, ElementType type) {
  for (int64_t width = std::min(128 / bits_of(type), 8); width > 1; width /= 2) {
    if (const std::optional<Dim> count = exact_div(columns, width)) return {width, *count};
  }
  return {1, columns};
}

bool shares_bytes(const Node& node) { return bits_of(node.output()->type) < 8; }

/// Spreads `items` over the grid, with `group` threads for each. Gives the threads of a block.
/// Elements narrower than a byte are written by one thread, and the bits after the last are zero.
int spread(const Node& node, const Dim& items, int group, KernelText& text) {
  if (!shares_bytes(node)) {
    const int threads = std::max(group, kThreads);
    text.set_grid(ceil_div(items, threads / group), threads);
    return threads;
  }
  text.set_grid(items == 0 ? 0 : min(items, 1), 1);
  const Value* output = node.output();
  const Storage& storage = text.plan().storage.at(output);
  if (!node.is<Scatter>() && storage.offset == 0 && is_dense(output->shape, storage)) {
    const std::string last = text.extent(bytes_of(output->type, output->shape) - 1);
    text.code().line(fmt::format("U8::write({}, {}, 0);", text.pointer(output), last));
  }
  return 1;
}

/// Writes `const auto name = ...`: from the row to a function of the column that gives `value`.
void write_row_function(std::string_view name, const Expr& value, bool takes_result,
                        ExprWriter& writer, KernelText& text) {
  writer.set_lane_axis(kColumnAxis);
  writer.open(fmt::format("const auto {} = [=](i64 i1)", name));
  writer.hoist(value);
  writer.open(takes_result ? "return [=](i64 i2, float result)" : "return [=](i64 i2)");
  if (takes_result) writer.bind_result(ElementType::kF32, "result", /*is_vector=*/false);
  text.code().line(fmt::format("return {};", writer.scalar(value)));
  writer.close(";");
  writer.close(";");
}

/// Writes `const auto store = ...`: from the row to a function of the column and what to store.
void write_store(const Expr& target, ElementType type, ExprWriter& writer) {
  writer.open("const auto store = [=](i64 i1)");
  writer.hoist_position(target);
  writer.open("return [=](i64 i2, auto result)");
  writer.bind_result(type, "result", /*is_vector=*/false);
  writer.store_scalar(target, result(type));
  writer.close(";");
  writer.close(";");
}

/// What to store for `value`. Storing a 16-bit float rounds it, so a cast before would do so twice.
Expr unrounded(const Expr& value) {
  const bool is_rounding = value.op() == Op::kCast && is_vector_float(value.type()) &&
                           value.arg(0).type() == ElementType::kF32;
  return is_rounding ? value.arg(0) : value;
}

/// How many threads work on each output of a reduction.
int group_for(const Dim& outputs, const Dim& count, bool reads_along) {
  constexpr int64_t kLong = 4096;
  const bool has_many_outputs = sample(outputs) >= kLong;
  if (sample(count) >= kLong && !has_many_outputs) return kThreadsForLongRows;
  return sample(count) >= kWarp && (reads_along || !has_many_outputs) ? kWarp : 1;
}

/// Whether steps of a scatter that differ along `axis` write different elements.
bool keeps_apart(const Scatter& scatter, size_t axis) {
  return std::ranges::any_of(scatter.target, [&](const Expr& coordinate) {
    const auto loop = static_cast<int>(axis);
    if (coordinate.op() != Op::kDim || (coordinate->uses & kUsesIndex) != index_bit(loop)) {
      return false;
    }
    const std::optional<Linear> linear = linear_in(coordinate->dim, loop);
    return linear && linear->stride.is_constant() && linear->stride != 0;
  });
}

}  // namespace

void write_map(const Task& task, KernelText& text) {
  const Node& node = *task.node;
  const Shape& shape = node.output()->shape;
  LoopNest nest(shape);
  AxisOrder axes = output_order(node, text);
  const Dim columns = nest.assign_tail(kColumnAxis, axes,
                                       {node.body, output_element(node, loop_index(shape))}, text);
  const Dim rows = nest.assign(kRowAxis, axes);
  const Packs packs = packs_of(columns, node.output()->type);
  const int threads = spread(node, rows * packs.count, 1, text);
  const Expr value = unrounded(nest(node.body));
  ExprWriter writer(text);
  write_row_function("value", value, /*takes_result=*/false, writer, text);
  write_store(output_element(node, nest.index()), value.type(), writer);
  text.include("map.h");
  const std::string row_count = text.extent(rows);
  text.code().line(fmt::format("map<{}, {}>({}, {}, value, store);", threads, packs.width,
                               row_count, text.extent(packs.count)));
}

void write_reduce(const Task& task, KernelText& text) {
  const Node& node = *task.node;
  const Reduce& reduce = *node.as<Reduce>();
  const Shape extents = body_extents(node);
  const size_t rank = node.output()->rank();
  const std::optional<size_t> contiguous =
      contiguous_axis(node.body, rank, extents.size(), text.plan());
  AxisOrder reduced = with_innermost(extents.size(), contiguous.value_or(extents.size()));
  std::erase_if(reduced, [&](size_t axis) { return axis < rank; });
  LoopNest nest(extents);
  const Dim outputs = nest.assign(kRowAxis, output_order(node, text));
  const Dim count = nest.assign(kColumnAxis, reduced);
  const int group = shares_bytes(node) ? 1 : group_for(outputs, count, contiguous.has_value());
  const int threads = spread(node, outputs, group, text);

  ExprWriter writer(text);
  Code& code = text.code();
  const std::string identity = writer.scalar(reduce.identity);
  writer.open("const auto term = [=](i64 i1, i64 i2)");
  code.line(fmt::format("return {};", writer.scalar(nest(node.body))));
  writer.close(";");
  writer.open("const auto sink = [=](i64 i1, auto result)");
  writer.bind_result(node.body.type(), "result", /*is_vector=*/false);
  writer.store_scalar(output_element(node, nest.index()), unrounded(nest(node.epilogue)));
  writer.close(";");
  code.line(fmt::format("const auto combine = [](auto a, auto b) {{ return {}(a, b); }};",
                        name_of(reduce.combine)));
  text.include("map.h");
  const std::string output_count = text.extent(outputs);
  code.line(fmt::format("reduce<{}, {}>({}, {}, {}, combine, term, sink);", threads, group,
                        output_count, text.extent(count), identity));
}

void write_scatter(const Task& task, KernelText& text) {
  const Node& node = *task.node;
  const Scatter& scatter = *node.as<Scatter>();
  // Steps that may meet at one element stay with one thread, in their order.
  std::vector<size_t> apart;
  std::vector<size_t> in_order;
  for (size_t axis = 0; axis < scatter.extents.size(); ++axis) {
    (keeps_apart(scatter, axis) ? apart : in_order).push_back(axis);
  }
  LoopNest nest(scatter.extents);
  const Dim items = nest.assign(kRowAxis, apart);
  const std::string steps = text.extent(nest.assign(kColumnAxis, in_order));
  const int threads = spread(node, items, 1, text);
  const Expr target = element(node.output(), [&] {
    std::vector<Expr> index = scatter.target;
    for (Expr& coordinate : index) coordinate = nest(coordinate);
    return index;
  }());
  ExprWriter writer(text);
  writer.open(fmt::format("for_items<{}>({}, [=](i64 i1)", threads, text.extent(items)));
  writer.open(fmt::format("for (i64 i2 = 0; i2 < {}; ++i2)", steps));
  if (node.body->reads_result) {
    writer.bind_result(target.type(), writer.scalar(target), /*is_vector=*/false);
  }
  writer.store_scalar(target, nest(node.body));
  writer.close();
  writer.close(");");
}

void write_normalise(const Task& task, KernelText& text) {
  constexpr int64_t kMostHeld = 32;  // Elements in a thread's registers.
  const Node& node = *task.node;
  const Normalise& how = *node.as<Normalise>();
  LoopNest nest(node.output()->shape);
  AxisOrder axes = output_order(node, text);
  std::erase(axes, how.axis);
  const Dim rows = nest.assign(kRowAxis, axes);
  const Dim columns = nest.assign(kColumnAxis, {how.axis});
  const Packs packs = packs_of(columns, node.output()->type);
  const int group = sample(columns) <= kWarp * kMostHeld ? kWarp : kThreadsForLongRows;
  const int64_t most_packs = packs.count.bounds().max;
  const bool is_held = most_packs <= group * kMostHeld / packs.width;
  const int threads = spread(node, rows, group, text);

  ExprWriter writer(text);
  const Expr finished = unrounded(nest(node.epilogue));
  write_row_function("source", nest(node.body), /*takes_result=*/false, writer, text);
  write_row_function("finish", finished, /*takes_result=*/true, writer, text);
  write_store(output_element(node, nest.index()), finished.type(), writer);
  text.code().line(
      fmt::format("const auto measure = [](const auto& row) {{ return {}(row, {}); }};",
                  name_of(how.kind), writer.scalar(literal(ElementType::kF32, how.epsilon))));
  text.include("normalise.h");
  const std::string row_count = text.extent(rows);
  text.code().line(fmt::format("normalise<{}, {}, {}, {}>({}, {}, measure, source, finish, store);",
                               threads, group, packs.width,
                               is_held ? (most_packs + group - 1) / group : 0, row_count,
                               text.extent(packs.count)));
}

}  // namespace om2::cuda
