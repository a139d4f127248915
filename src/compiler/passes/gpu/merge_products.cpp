#include <map>

#include "compiler/graph/expr_walk.h"
#include "compiler/passes/fusion.h"
#include "compiler/passes/insertions.h"
#include "compiler/passes/passes.h"

namespace om2 {
namespace {

constexpr int64_t kColumnMultiple = 8;  // Keeps each part of the merged rows aligned.

/// A matmul by one constant matrix, whose epilogue reads at most a constant bias.
struct Layer {
  Node* node;
  Expr weight;  // At row 0 and column 1.
  Expr bias;    // As the epilogue has it.

  Dim columns() const { return node->output()->shape.back(); }
  Expr epilogue_with(const Expr& other) const {
    return bias.exists() ? replace_part(node->epilogue, bias, other) : node->epilogue;
  }
};

/// Whether `expr` is an element of a constant, chosen by no index but `allowed`.
bool is_stored(const Expr& expr, Uses allowed) {
  return expr.op() == Op::kLoad && expr->value->data && index_of(expr) &&
         (expr->uses & ~allowed) == 0;
}

std::optional<Layer> as_layer(Node& node) {
  if (!node.is<MatMul>()) return std::nullopt;
  Value* b = node.inputs[1];
  const Shape matrix = part(b->shape, b->rank() - 2);
  const Uses column = index_bit(static_cast<int>(b->rank()) - 1);
  const Expr weight = look_through(load(b, loop_index(b->shape)));
  const std::vector<Expr> loads = loads_in(node.epilogue);
  if (uses_of(matrix) != 0 || floor_mod(matrix[1], kColumnMultiple) != 0 ||
      !is_stored(weight, column | column >> 1) ||
      (!loads.empty() && !is_stored(loads[0], column))) {
    return std::nullopt;
  }
  const Layer layer{&node, substitute(weight, join(Index(b->rank() - 2), loop_index(matrix))),
                    loads.empty() ? Expr() : loads[0]};
  const Expr rest = layer.epilogue_with(loads.empty() ? Expr() : result(loads[0].type()));
  return rest->loads || rest->uses != 0 ? std::nullopt : std::optional(layer);
}

/// Equal for layers that can be merged.
Fingerprint kind_of(const Layer& layer) {
  const Expr marker =
      layer.bias.exists() ? cast(Expr(Dim::index(0, 2)), layer.bias.type()) : Expr();
  return Fingerprint().add(layer.node->inputs[0]->id).add(layer.epilogue_with(marker)->fingerprint);
}

void merge(const std::vector<Layer>& layers, Graph& graph, Insertions& insertions) {
  Node& first = *layers[0].node;
  const Dim depth = first.inputs[0]->shape.back();
  const size_t last = first.output()->rank() - 1;
  std::vector<Value*> weights;
  std::vector<Value*> biases;
  Node merged = first;
  Dim columns;
  for (const Layer& layer : layers) {
    weights.push_back(insertions.map_before(first, {depth, layer.columns()}, layer.weight));
    if (layer.bias.exists()) {
      const Expr bias = substitute(layer.bias, join(Index(last), loop_index({layer.columns()})));
      biases.push_back(insertions.map_before(first, {layer.columns()}, bias));
    }
    columns = columns + layer.columns();
    merge_origins(merged, *layer.node);
  }
  const auto side_by_side = [&](const std::vector<Value*>& parts, const Shape& shape) {
    Value* whole = graph.new_value(parts[0]->type, shape);
    insertions.before(first, graph.new_node({.primitive = Concat{shape.size() - 1},
                                             .inputs = parts,
                                             .outputs = {whole},
                                             .origins = merged.origins}));
    return whole;
  };
  const Shape shape = join(part(first.output()->shape, 0, last), {columns});
  const Shape b_shape = join(part(shape, 0, last - 1), {depth, columns});
  const Expr weight =
      load(side_by_side(weights, {depth, columns}), part(loop_index(b_shape), last - 1));
  merged.inputs[1] = insertions.map_before(first, b_shape, weight);
  if (!biases.empty()) {
    merged.epilogue =
        layers[0].epilogue_with(load(side_by_side(biases, {columns}), {loop_index(shape)[last]}));
  }
  Value* wide = graph.new_value(first.output()->type, shape);
  merged.outputs = {wide};
  insertions.before(first, graph.new_node(std::move(merged)));

  Dim start;
  for (const Layer& layer : layers) {
    Index index = loop_index(layer.node->output()->shape);
    index[last] = index[last] + start;
    start = start + layer.columns();
    *layer.node = {.primitive = Map{}, .outputs = layer.node->outputs, .body = load(wide, index)};
  }
}

}  // namespace

int64_t merge_products(Graph& graph) {
  Insertions insertions(graph);
  int64_t count = 0;
  for_each_block(graph.main, [&](const Block& block) {
    std::map<Fingerprint, std::vector<Layer>> alike;
    for (Node* node : block.nodes) {
      if (const auto layer = as_layer(*node)) alike[kind_of(*layer)].push_back(*layer);
    }
    for (const auto& [kind, layers] : alike) {
      if (layers.size() < 2) continue;
      merge(layers, graph, insertions);
      ++count;
    }
  });
  insertions.apply();
  if (count > 0) inline_views(graph);
  return count;
}

}  // namespace om2
