#include "compiler/graph/expr_walk.h"
#include "compiler/passes/insertions.h"
#include "compiler/passes/passes.h"

namespace om2 {
namespace {

bool widens_a_view(const Node& node) {
  if (!node.is<Map>() || node.body.op() != Op::kCast || node.body.type() != ElementType::kF32) {
    return false;
  }
  const Expr& view = node.body.arg(0);
  return view.op() == Op::kLoad && is_float(view.type()) && bits_of(view.type()) == 16 &&
         index_of(view) && view->value->producer != nullptr &&
         product(view->value->shape) == product(node.output()->shape) &&
         index_of(view) != loop_index(view->value->shape);
}

}  // namespace

int64_t widen_before_views(Graph& graph) {
  Insertions insertions(graph);
  int64_t count = 0;
  for_each_node(graph.main, [&](const Node& node) {
    if (!vector_axis(node)) return;
    for (const Value* input : node.inputs) {
      Node* map = input->producer;
      if (map != nullptr && is_view(*map)) map = map->body->value->producer;
      if (map == nullptr || !widens_a_view(*map)) continue;
      const Expr view = map->body.arg(0);
      const Shape& shape = view->value->shape;
      Value* wide = insertions.map_before(*map, shape, widen(load(view->value, loop_index(shape))));
      map->body = load_at(wide, view->args);
      ++count;
    }
  });
  insertions.apply();
  if (count > 0) inline_views(graph);
  return count;
}

}  // namespace om2
