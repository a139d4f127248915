#include <algorithm>
#include <utility>

#include "compiler/graph/expr_walk.h"
#include "compiler/passes/passes.h"

namespace om2 {
namespace {

/// A batch axis along which an operand repeats each of its matrices `size` times.
struct Group {
  size_t axis;
  int64_t size;

  Shape split(Shape shape) const {
    shape[axis] = floor_div(shape[axis], size);
    shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis) + 1, size);
    return shape;
  }

  /// The index in a tensor of `shape`, for each index in its split form.
  Index merged_index(const Shape& shape) const {
    Index index = loop_index(split(shape));
    index[axis] = index[axis] * size + index[axis + 1];
    index.erase(index.begin() + static_cast<ptrdiff_t>(axis) + 1);
    return index;
  }
};

/// Finds the batch axis that a view divides by a constant.
std::optional<Group> group_in(const Value* operand) {
  if (operand->producer == nullptr || !is_view(*operand->producer)) return std::nullopt;
  const Index at = loop_index(operand->shape);
  for (const Expr& coordinate : operand->producer->body->args) {
    const Atom* atom = coordinate->dim.atom();
    if (atom == nullptr || atom->kind != Atom::Kind::kFloorDiv) continue;
    const Dim& size = atom->args[1];
    if (!size.is_constant() || size.constant() < 2) continue;
    for (size_t axis = 0; axis + 2 < at.size(); ++axis) {
      const Dim& heads = operand->shape[axis];
      // A reshape divides an axis too, but then also uses the remainder.
      const auto uses_axis = [&](const Expr& other) {
        return (other->uses & index_bit(static_cast<int>(axis))) != 0;
      };
      if (atom->args[0] == at[axis] && heads.is_constant() && floor_mod(heads, size) == 0 &&
          std::ranges::count_if(operand->producer->body->args, uses_axis) == 1) {
        return Group{axis, size.constant()};
      }
    }
  }
  return std::nullopt;
}

/// Appends the split product and its views to `nodes`.
void split(Node& product, const Group& group, Graph& graph, std::vector<Node*>& nodes) {
  const auto add_view = [&](Value* output, const Expr& body) {
    nodes.push_back(graph.new_node(
        {.primitive = Map{}, .outputs = {output}, .body = body, .origins = product.origins}));
    return output;
  };
  Value* merged = product.output();
  if (product.body.exists()) {
    product.body = substitute(product.body, group.merged_index(body_extents(product)));
  }
  product.epilogue = substitute(product.epilogue, group.merged_index(merged->shape));
  for (Value*& input : product.inputs) {
    input = add_view(graph.new_value(input->type, group.split(input->shape)),
                     load(input, group.merged_index(input->shape)));
  }
  product.outputs = {graph.new_value(merged->type, group.split(merged->shape))};
  product.output()->producer = &product;
  nodes.push_back(&product);
  add_view(merged, load(product.output(), reshape_index(loop_index(merged->shape), merged->shape,
                                                        product.output()->shape)));
}

}  // namespace

int64_t split_grouped_heads(Graph& graph) {
  int64_t count = 0;
  for_each_block(graph.main, [&](Block& block) {
    for (Node* node : std::exchange(block.nodes, {})) {
      const bool is_product = node->is<MatMul>() || node->is<Attention>();
      const auto group = is_product && node->output()->rank() < kMaxRank ? group_in(node->inputs[1])
                                                                         : std::nullopt;
      if (group) {
        split(*node, *group, graph, block.nodes);
        ++count;
      } else {
        block.nodes.push_back(node);
      }
    }
  });
  if (count > 0) inline_views(graph);
  return count;
}

}  // namespace om2
