#include "compiler/graph/expr_walk.h"
#include "compiler/passes/fusion.h"
#include "compiler/passes/passes.h"

namespace om2 {
namespace {

/// What a view that changes nothing is a view of; otherwise `value` itself.
Value* skip_identity(Value* value) {
  const Node* producer = value->producer;
  const bool identity = producer != nullptr && is_view(*producer) &&
                        producer->body->value->shape == value->shape &&
                        index_of(producer->body) == loop_index(value->shape);
  return identity ? producer->body->value : value;
}

}  // namespace

int64_t inline_views(Graph& graph) {
  int64_t count = 0;
  for_each_node(graph.main, [&](Node& node) {
    for (Value*& input : node.inputs) input = skip_identity(input);
    for (const Value* operand : operands_of(node)) {
      if (is_free_to_repeat(operand) && inline_into(node, *operand->producer)) ++count;
    }
  });
  return count;
}

}  // namespace om2
