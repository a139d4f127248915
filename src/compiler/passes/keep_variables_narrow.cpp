#include <utility>

#include "compiler/graph/expr_walk.h"
#include "compiler/passes/fusion.h"
#include "compiler/passes/passes.h"

namespace om2 {
namespace {

/// If `value` is a view of a 16-bit weight variable, widened: that view.
std::optional<Expr> narrow_view(const Value* value) {
  if (value->producer == nullptr || !value->producer->is<Map>()) return std::nullopt;
  const Expr widened = look_through(value->producer->body);
  if (widened.op() != Op::kCast) return std::nullopt;
  const Expr& view = widened.arg(0);
  const bool is_half = view.type() == ElementType::kF16 || view.type() == ElementType::kBF16;
  if (!is_half || view.op() != Op::kLoad || !view->value->is_weight_variable || !index_of(view)) {
    return std::nullopt;
  }
  return view;
}

}  // namespace

int64_t keep_variables_narrow(Graph& graph) {
  int64_t count = 0;
  for_each_block(graph.main, [&](Block& block) {
    for (Node* node : std::exchange(block.nodes, {})) {
      if (const auto view = node->is<MatMul>() ? narrow_view(node->inputs[1]) : std::nullopt) {
        Value*& b = node->inputs[1];
        b = graph.new_value(view->type(), b->shape);
        block.nodes.push_back(graph.new_node(
            {.primitive = Map{}, .outputs = {b}, .body = *view, .origins = node->origins}));
        ++count;
      }
      block.nodes.push_back(node);
    }
  });
  return count;
}

}  // namespace om2
