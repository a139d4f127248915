// Kernels that instantiate the templates for matmul, convolution and attention.
#include <fmt/core.h>

#include "compiler/codegen/kernels.h"
#include "compiler/codegen/loop_nest.h"
#include "compiler/plan/products.h"

namespace om2 {
namespace {

std::vector<size_t> axes_between(size_t first, size_t end) {
  std::vector<size_t> axes = row_major(end);
  axes.erase(axes.begin(), axes.begin() + static_cast<ptrdiff_t>(first));
  return axes;
}

std::string floats_of(const Value* value, KernelText& text) {
  return fmt::format("static_cast<const {}*>({})",
                     value->type == ElementType::kF32 ? "float" : "u16", text.pointer(value));
}

/// Writes `const auto name = ...`: from the batch to the matrix of `value` at `batch_index`.
void write_matrix_of(std::string_view name, const Value* value, const Index& batch_index,
                     ExprWriter& writer, KernelText& text) {
  writer.open(fmt::format("const auto {} = [=](i64 i0)", name));
  const std::string offset = writer.dim(dot(batch_index, text.strides(value)));
  text.code().line(fmt::format("return {} + {};", floats_of(value, text), offset));
  writer.close(";");
}

/// A value for each of the three spatial axes d, h and w, of which leading ones may be missing.
void add_spatial(std::vector<std::pair<std::string, Dim>>& members, const std::string& prefix,
                 const std::vector<Dim>& values, int64_t missing) {
  const std::vector<Dim> all = join(Shape(3 - values.size(), missing), values);
  for (size_t axis = 0; axis < all.size(); ++axis)
    members.emplace_back(prefix + "dhw"[axis], all[axis]);
}

}  // namespace

void write_matmul(const Task& task, KernelText& text) {
  const Node& node = *task.node;
  const Value* a = task.inputs[0];
  const Value* b = task.inputs[1];
  const size_t last = a->rank() - 1;
  // Batch axes along which B stays the same count as more rows, where A's strides allow it.
  size_t batch_rank = last - 1;
  while (batch_rank > 0 &&
         (text.strides(b)[batch_rank - 1] == 0 || a->shape[batch_rank - 1] == 1) &&
         merged_stride(a->shape, text.strides(a), axes_between(batch_rank - 1, last))) {
    --batch_rank;
  }
  const std::vector<size_t> row_axes = axes_between(batch_rank, last);
  LoopNest nest(node.output()->shape);
  std::vector<std::pair<std::string, Dim>> members = {
      {"batch", nest.assign(kBatchAxis, row_major(batch_rank))},
      {"m", nest.assign(kRowAxis, row_axes)},
      {"n", nest.assign(kColumnAxis, {last})},
      {"k", a->shape.back()},
      {"a_row", merged_stride(a->shape, text.strides(a), row_axes).value()}};
  const bool packed = task.algorithm == Algorithm::kPacked;
  if (!packed) {
    members.emplace_back("b_row", text.strides(b)[last - 1]);
    members.emplace_back("b_col", text.strides(b)[last]);
  }
  const bool narrow = b->type != ElementType::kF32;
  text.include(narrow ? "narrow_matmul.h" : "matmul.h");
  text.declare_shape(members);
  ExprWriter writer(text);
  write_matrix_of("a_of", a, part(nest.index(), 0, batch_rank), writer, text);
  write_matrix_of("b_of", b, part(nest.index(), 0, batch_rank), writer, text);
  write_sink(writer, node, nest, /*has_batch=*/true);
  const std::string kind = narrow   ? fmt::format("_narrow<{}>", tag_of(b->type))
                           : packed ? "_packed"
                                    : "";
  text.code().line(fmt::format("matmul{}(call, shape, a_of, b_of, sink);", kind));
}

void write_conv(const Task& task, KernelText& text) {
  const Node& node = *task.node;
  const Conv& conv = *node.as<Conv>();
  const Value* x = task.inputs[0];
  const Shape& filters = node.inputs[1]->shape;
  LoopNest nest(node.output()->shape);
  const Dim pixels = nest.assign(kRowAxis, pixel_axes(x->rank()));
  const Dim channels = nest.assign(kColumnAxis, {1});
  ExprWriter writer(text);
  if (task.algorithm == Algorithm::kPointwise) {
    text.include("matmul.h");
    text.declare_shape(
        {{"batch", 1},
         {"m", pixels},
         {"n", channels},
         {"k", filters[1]},
         {"a_row", merged_stride(x->shape, text.strides(x), pixel_axes(x->rank())).value()}});
    write_matrix_of("a_of", x, {}, writer, text);
    write_matrix_of("b_of", task.inputs[1], {}, writer, text);
    write_sink(writer, node, nest, /*has_batch=*/true);
    text.code().line("matmul_packed(call, shape, a_of, b_of, sink);");
    return;
  }
  std::vector<std::pair<std::string, Dim>> members = {
      {"batch", x->shape[0]},
      {"groups", conv.groups},
      {"in_channels", filters[1]},
      {"out_channels", floor_div(channels, conv.groups)},
      {"x_batch", text.strides(x)[0]}};
  add_spatial(members, "in_", part(x->shape, 2), 1);
  add_spatial(members, "out_", part(node.output()->shape, 2), 1);
  add_spatial(members, "kernel_", part(filters, 2), 1);
  add_spatial(members, "stride_", to_shape(conv.strides), 1);
  add_spatial(members, "dilation_", to_shape(conv.dilations), 1);
  add_spatial(members, "pad_", conv.leading_pads, 0);
  add_spatial(members, "x_", part(text.strides(x), 2), 0);
  std::string function = task.algorithm == Algorithm::kDepthwise  ? "depthwise"
                         : task.algorithm == Algorithm::kWinograd ? "winograd"
                                                                  : "conv";
  text.include(function + ".h");
  if (task.algorithm == Algorithm::kWinograd) function += fmt::format("<{}>", conv.winograd_side);
  text.declare_shape(members);
  write_sink(writer, node, nest, /*has_batch=*/true);
  const std::string input = floats_of(x, text);
  text.code().line(fmt::format("{}(call, shape, {}, {}, sink);", function, input,
                               floats_of(task.inputs[1], text)));
}

void write_attention(const Task& task, KernelText& text) {
  const Node& node = *task.node;
  const size_t last = node.output()->rank() - 1;
  const LoopNest outputs = matrix_nest(node.output()->shape);
  const Shape& shape = node.output()->shape;
  const Value* q = task.inputs[0];
  const Value* k = task.inputs[1];
  const Value* v = task.inputs[2];
  text.include("attention.h");
  text.declare_shape({{"batch", product(part(shape, 0, last - 1))},
                      {"m", shape[last - 1]},
                      {"t", k->shape[last]},
                      {"depth", q->shape[last]},
                      {"value_depth", shape[last]},
                      {"q_row", text.strides(q)[last - 1]},
                      {"k_row", text.strides(k)[last]},
                      {"k_col", text.strides(k)[last - 1]},
                      {"v_row", text.strides(v)[last - 1]}});
  ExprWriter writer(text);
  const Index batch_index = part(outputs.index(), 0, last - 1);
  write_matrix_of("q_of", q, batch_index, writer, text);
  write_matrix_of("k_of", k, batch_index, writer, text);
  write_matrix_of("v_of", v, batch_index, writer, text);

  const Expr score = matrix_nest(body_extents(node))(node.body);
  writer.set_lane_axis(kColumnAxis);
  writer.open("const auto score = [=](i64 i0, i64 i1)");
  writer.hoist(score);
  writer.open("return [=](i64 i2, Vec result, auto lanes) OM2_INLINE_LAMBDA");
  writer.bind_result(ElementType::kF32, "result", /*is_vector=*/true);
  text.code().line(fmt::format("return {};", writer.vector(score)));
  writer.close(";");
  writer.close(";");
  write_sink(writer, node, outputs, /*has_batch=*/true);
  text.code().line(fmt::format("attention<{}>(call, shape, q_of, k_of, v_of, score, sink);",
                               node.as<Attention>()->masked_rows_are_zero));
}

}  // namespace om2
