#include <algorithm>

#include "compiler/graph/expr_walk.h"
#include "compiler/passes/fusion.h"
#include "compiler/passes/passes.h"

namespace om2 {
namespace {

Dim dense_position(const Expr& load) {
  return dot(index_of(load).value_or(Index()), dense_strides(load->value->shape));
}

/// If a map over `shape` visits each element of a tensor once through `load`: for each element, the
/// map's index at which it does so.
std::optional<Index> invert(const Expr& load, const Shape& shape) {
  const Shape& source = load->value->shape;
  if (source == shape && index_of(load) == loop_index(shape)) return loop_index(shape);
  const std::optional<Strided> walk = as_strided(dense_position(load), shape.size());
  if (!walk || walk->offset != 0) return std::nullopt;
  // The walk is one-to-one when its axes, in some order, are those of a dense tensor.
  std::vector<size_t> axes;
  Shape in_order;
  for (Dim stride = 1; stride != product(source);) {
    size_t axis = 0;
    while (axis < shape.size() && (shape[axis] == 1 || walk->strides[axis] != stride)) ++axis;
    if (axis == shape.size() || axes.size() == shape.size()) return std::nullopt;
    axes.insert(axes.begin(), axis);
    in_order.insert(in_order.begin(), shape[axis]);
    stride = stride * shape[axis];
  }
  if (product(shape) != product(source)) return std::nullopt;
  const Index reshaped = reshape_index(loop_index(source), source, in_order);
  Index index(shape.size());
  for (size_t position = 0; position < axes.size(); ++position)
    index[axes[position]] = reshaped[position];
  return index;
}

/// Whether the epilogue would have to divide for each lane to find its operands.
bool divides_in_lanes(const Node& node, const Expr& epilogue) {
  const std::optional<size_t> axis = vector_axis(node);
  return axis && std::ranges::any_of(loads_in(epilogue), [&](const Expr& load) {
           return !linear_in(dense_position(load), static_cast<int>(*axis));
         });
}

bool absorb(Node& node, Node& map, Graph& graph) {
  Value* between = node.output();
  const std::optional<Expr> read = single_pass_load(map, between);
  // Threads must not share a byte of the output.
  if (!read || is_view(map) || bits_of(map.output()->type) < 8) return false;
  const std::optional<Index> inverse = invert(*read, map.output()->shape);
  if (!inverse) return false;
  const Expr marker = result(between->type);
  const Expr epilogue = replace_part(substitute(replace_part(map.body, *read, marker), *inverse),
                                     marker, node.epilogue);
  if (!is_small_enough(epilogue) || divides_in_lanes(node, epilogue)) return false;

  // The map lives on as a view, of an output that has the primitive's shape.
  node.epilogue = epilogue;
  node.outputs = {graph.new_value(epilogue.type(), between->shape)};
  node.output()->producer = &node;
  merge_origins(node, map);
  map.body = load_at(node.output(), (*read)->args);
  // Or its readers would pass for doing the map's work.
  if (map.output()->shape == between->shape && *inverse == loop_index(between->shape))
    map.origins.clear();
  return true;
}

}  // namespace

int64_t fuse_epilogues(Graph& graph) {
  const Readers readers(graph);
  int64_t count = 0;
  for_each_block(graph.main, [&](Block& block) {
    // Last first, so that of two primitives that feed a map, the one that runs anyway just before
    // it takes it. That one moves down to the map, where all the map's operands exist.
    std::map<const Node*, Node*> taken_by;
    std::vector<Node*> staying;
    for (auto next = block.nodes.rbegin(); next != block.nodes.rend(); ++next) {
      Node& node = **next;
      Node* map = node.epilogue.exists() ? readers.only_reader(node.output()) : nullptr;
      if (map != nullptr && map->is<Map>() && absorb(node, *map, graph)) {
        taken_by[map] = &node;
      } else {
        staying.push_back(&node);
      }
    }
    block.nodes.clear();
    for (auto node = staying.rbegin(); node != staying.rend(); ++node) {
      if (taken_by.contains(*node)) block.nodes.push_back(taken_by.at(*node));
      block.nodes.push_back(*node);
    }
    count += std::ssize(taken_by);
  });
  inline_views(graph);
  return count;
}

}  // namespace om2
