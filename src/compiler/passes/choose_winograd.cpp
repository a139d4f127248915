#include <algorithm>
#include <map>

#include "compiler/passes/passes.h"
#include "kernels/conv_choice.h"

namespace om2 {
namespace {

int best_side(const Node& node) {
  const Conv& conv = *node.as<Conv>();
  const Shape& filters = node.inputs[1]->shape;
  const std::vector<int64_t> ones = {1, 1};
  if (part(filters, 2) != Shape{3, 3} || conv.groups != 1 || conv.strides != ones ||
      conv.dilations != ones) {
    return 0;
  }
  constexpr int64_t kUsualSize = 224;
  const Shape& shape = node.output()->shape;
  const auto size = [&](size_t axis) {
    return std::max<int64_t>(sample(shape[axis], kUsualSize), 1);
  };
  return kernels::winograd_side(std::max<int64_t>(sample(shape[0], 1), 1), size(2), size(3),
                                filters[1].constant(), filters[0].constant());
}

}  // namespace

int64_t choose_winograd(Graph& graph) {
  // The variants of a layer must share its weights. The last, which is the most general, decides.
  std::map<std::vector<int>, int> sides;
  for_each_node(graph.main, [&](const Node& node) {
    if (node.is<Conv>()) sides[node.origins] = best_side(node);
  });
  int64_t count = 0;
  for_each_node(graph.main, [&](Node& node) {
    auto* conv = std::get_if<Conv>(&node.primitive);
    if (conv == nullptr) return;
    conv->winograd_side = sides.at(node.origins);
    if (conv->winograd_side != 0) ++count;
  });
  return count;
}

}  // namespace om2
