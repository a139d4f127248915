#include "compiler/graph/expr_walk.h"
#include "compiler/passes/fixed_values.h"
#include "compiler/passes/fusion.h"
#include "compiler/passes/passes.h"

namespace om2 {
namespace {

/// x * scale + shift of a convolution's result x, where both depend on the channel alone.
struct Affine {
  Expr scale;
  Expr shift;
};

class Folder {
 public:
  explicit Folder(Graph& graph) : graph_(graph), readers_(graph), fixed_(graph) {}

  int64_t fold(Block& block) {
    std::map<const Node*, std::vector<Node*>> replacements;
    for (Node* node : block.nodes) {
      if (!node->is<Conv>() || node->epilogue.op() != Op::kResult) continue;
      if (!fixed_.contains(node->inputs[1])) continue;
      Affine affine{literal(ElementType::kF32, 1), literal(ElementType::kF32, 0)};
      Node* last = node;
      while (Node* next = follow(*last, affine)) last = next;
      if (affine.scale.as_number() != 1) replacements[last] = rebuild(*node, *last, affine);
    }
    std::vector<Node*> nodes;
    for (Node* node : block.nodes) {
      if (const auto found = replacements.find(node); found != replacements.end()) {
        nodes.insert(nodes.end(), found->second.begin(), found->second.end());
      }
      nodes.push_back(node);
    }
    block.nodes = std::move(nodes);
    return std::ssize(replacements);
  }

 private:
  /// The map that alone reads the node's output and keeps it affine, with `affine` brought up to
  /// it.
  Node* follow(const Node& node, Affine& affine) const {
    Node* map = readers_.only_reader(node.output());
    if (map == nullptr || !map->is<Map>() || map->output()->shape != node.output()->shape)
      return nullptr;
    const std::optional<Affine> next =
        match(map->body, load(node.output(), loop_index(node.output()->shape)), affine);
    if (!next || !is_small_enough(next->shift)) return nullptr;
    affine = *next;
    return map;
  }

  std::optional<Affine> match(const Expr& expr, const Expr& x, const Affine& so_far) const {
    if (expr == x) return so_far;
    if (expr.op() != Op::kAdd && expr.op() != Op::kMul) return std::nullopt;
    const auto per_channel = [&](const Expr& part) {
      return (part->uses & ~index_bit(1)) == 0 && !part->can_fail && fixed_.covers(part);
    };
    const size_t side = per_channel(expr.arg(1)) ? 1 : 0;
    const Expr& constant = expr.arg(side);
    const std::optional<Affine> inner =
        per_channel(constant) ? match(expr.arg(1 - side), x, so_far) : std::nullopt;
    if (!inner) return std::nullopt;
    if (expr.op() == Op::kAdd) return Affine{inner->scale, inner->shift + constant};
    return Affine{inner->scale * constant, inner->shift * constant};
  }

  /// The nodes to put before `last`, which is left to add the bias.
  std::vector<Node*> rebuild(const Node& conv, Node& last, const Affine& affine) {
    const auto map_over_filters = [&](const Shape& shape, const Expr& body) {
      return graph_.new_node({.primitive = Map{},
                              .outputs = {graph_.new_value(ElementType::kF32, shape)},
                              .body = body,
                              .origins = conv.origins});
    };
    Value* filters = conv.inputs[1];
    const Index at = loop_index(filters->shape);
    Node* weights = map_over_filters(
        filters->shape, look_through(load(filters, at)) * substitute(affine.scale, {0, at[0]}));
    Node* bias = map_over_filters({filters->shape[0]}, substitute(affine.shift, {0, at[0]}));
    Node scaled = conv;
    scaled.inputs[1] = weights->output();
    scaled.outputs = {graph_.new_value(ElementType::kF32, conv.output()->shape)};
    Node* new_conv = graph_.new_node(std::move(scaled));
    const Index index = loop_index(last.output()->shape);
    last.body = load(new_conv->output(), index) + load(bias->output(), {index[1]});
    return {weights, bias, new_conv};
  }

  Graph& graph_;
  Readers readers_;
  FixedValues fixed_;
};

}  // namespace

int64_t fold_batch_norm(Graph& graph) {
  Folder folder(graph);
  int64_t count = 0;
  for_each_block(graph.main, [&](Block& block) { count += folder.fold(block); });
  return count;
}

}  // namespace om2
