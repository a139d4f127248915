#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "compiler/codegen/cuda/kernels.h"
#include "compiler/codegen/loop_nest.h"

namespace om2::cuda {
namespace {

// As in kernels/cuda/attention.h and tensor_attention.h.
constexpr int kThreads = 128;
constexpr int64_t kTile = 64;
constexpr int64_t kMostTileDepth = 128;

/// Queries that a block without tensor cores takes at once. With fewer, each gets its own block.
constexpr int64_t kRowsTogether = 8;

bool suits_tiles(const Dim& depth) {
  return depth.is_constant() && depth != 0 && depth.constant() % 8 == 0 &&
         depth.constant() <= kMostTileDepth;
}

/// Writes `const auto name = ...`: from the batch to the Matrix of `value` at `batch_index`.
void write_matrix_of(std::string_view name, const Value* value, const Index& batch_index,
                     bool transposed, ExprWriter& writer, KernelText& text) {
  const std::vector<Dim>& strides = text.strides(value);
  writer.open(fmt::format("const auto {} = [=](i64 i0)", name));
  std::vector<std::string> members = {text.pointer(value), writer.dim(dot(batch_index, strides))};
  members.push_back(text.extent(strides[strides.size() - (transposed ? 1 : 2)]));
  members.push_back(text.extent(strides[strides.size() - (transposed ? 2 : 1)]));
  text.code().line(
      fmt::format("return Matrix<{}>{{{}}};", tag_of(value->type), comma_separated(members)));
  writer.close(";");
}

}  // namespace

void write_attention(const Task& task, KernelText& text) {
  const Node& node = *task.node;
  const Shape& shape = node.output()->shape;
  const size_t last = shape.size() - 1;
  const Value* q = task.inputs[0];
  const LoopNest outputs = matrix_nest(shape);
  const Index batch_index = part(outputs.index(), 0, last - 1);
  ExprWriter writer(text);
  Code& code = text.code();
  write_matrix_of("q_of", q, batch_index, /*transposed=*/false, writer, text);
  write_matrix_of("k_of", task.inputs[1], batch_index, /*transposed=*/true, writer, text);
  write_matrix_of("v_of", task.inputs[2], batch_index, /*transposed=*/false, writer, text);

  writer.open("const auto score = [=](i64 i0, i64 i1, i64 i2, float result)");
  writer.bind_result(ElementType::kF32, "result", /*is_vector=*/false);
  code.line(fmt::format("return {};", writer.scalar(matrix_nest(body_extents(node))(node.body))));
  writer.close(";");
  writer.open("const auto sink = [=](i64 i0, i64 i1, i64 i2, float result)");
  writer.bind_result(ElementType::kF32, "result", /*is_vector=*/false);
  writer.store_scalar(output_element(node, outputs.index()), outputs(node.epilogue));
  writer.close(";");

  const Dim batches = product(part(shape, 0, last - 1));
  const Dim& m = shape[last - 1];
  const Dim& depth = q->shape[last];
  std::vector<std::string> extents;
  for (const Dim& extent : {batches, m, task.inputs[1]->shape[last], depth, shape[last]}) {
    extents.push_back(text.extent(extent));
  }
  code.line(fmt::format("const auto problem = attention<{}>({}, q_of, k_of, v_of, score, sink);",
                        node.as<Attention>()->masked_rows_are_zero, comma_separated(extents)));

  const auto columns = static_cast<int64_t>(
      std::bit_ceil(std::clamp<uint64_t>(shape[last].bounds().max, 1, kThreads)));
  const Dim strips = ceil_div(shape[last], columns);
  const bool on_tiles =
      q->type != ElementType::kF32 && suits_tiles(depth) && suits_tiles(shape[last]);
  const std::string together = on_tiles
                                   ? fmt::format("attend_by_tiles<{}, {}, {}>", tag_of(q->type),
                                                 depth.constant(), shape[last].constant())
                                   : fmt::format("attend_by_rows<{}, {}>", kRowsTogether, columns);
  const Dim is_few = less(m, kRowsTogether);
  if (is_few != 0) {
    code.line(fmt::format("if ({}) return attend_by_rows<1, {}>(problem);", text.extent(is_few),
                          columns));
  }
  if (is_few != 1) code.line(together + "(problem);");
  text.include(on_tiles ? "tensor_attention.h" : "attention.h");
  text.set_grid(batches * strips * select(is_few, m, ceil_div(m, on_tiles ? kTile : kRowsTogether)),
                kThreads);
}

}  // namespace om2::cuda
