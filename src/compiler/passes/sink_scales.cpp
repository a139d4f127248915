#include <cmath>

#include "compiler/graph/expr_walk.h"
#include "compiler/passes/fusion.h"
#include "compiler/passes/passes.h"

namespace om2 {
namespace {

/// A constant that is not so far from 1 that it is there to prevent an overflow.
bool is_mild_scale(const Expr& factor) {
  const double size = std::abs(factor.as_number().value_or(0));
  return size > 0x1p-10 && size < 0x1p10;
}

bool sink_scale(Node& matmul, Value*& input, Graph& graph) {
  Node& operand = *input->producer;
  const Expr scaled = look_through(operand.body);
  if ((scaled.op() != Op::kMul && scaled.op() != Op::kDiv) || scaled.arg(0).op() != Op::kLoad ||
      !index_of(scaled.arg(0)) || !is_mild_scale(scaled.arg(1))) {
    return false;
  }
  // Arithmetic in the same place absorbs the scale for nothing, and may be a GELU that needs it.
  const Value* source = scaled.arg(0)->value;
  if (source->producer != nullptr && source->producer->is<Map>() && source->shape == input->shape &&
      index_of(scaled.arg(0)) == loop_index(input->shape)) {
    return false;
  }
  const Expr sum = result(ElementType::kF32);
  matmul.epilogue = replace_part(matmul.epilogue, sum, apply(scaled.op(), {sum, scaled.arg(1)}));
  merge_origins(matmul, operand);
  operand.body = scaled.arg(0);
  input = graph.new_value(input->type, input->shape);  // The old one stands for the scaled numbers.
  input->producer = &operand;
  operand.outputs = {input};
  return true;
}

}  // namespace

int64_t sink_scales(Graph& graph) {
  const Readers readers(graph);
  int64_t count = 0;
  for_each_node(graph.main, [&](Node& node) {
    if (!node.is<MatMul>() || node.inputs[0] == node.inputs[1] || node.epilogue->loads) return;
    for (Value*& input : node.inputs) {
      if (readers.only_reader(input) == &node && input->producer->is<Map>() &&
          sink_scale(node, input, graph)) {
        ++count;
      }
    }
  });
  return count;
}

}  // namespace om2
