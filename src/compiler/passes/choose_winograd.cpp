#include <algorithm>
#include <map>

#include "compiler/passes/passes.h"
#include "compiler/passes/winograd_layers.h"
#include "kernels/conv_choice.h"

namespace om2 {
namespace {

std::optional<WinogradLayer> layer_of(const Node& node) {
  const Conv& conv = *node.as<Conv>();
  const Shape& filters = node.inputs[1]->shape;
  const std::vector<int64_t> ones = {1, 1};
  if (part(filters, 2) != Shape{3, 3} || conv.groups != 1 || conv.strides != ones ||
      conv.dilations != ones) {
    return std::nullopt;
  }
  constexpr int64_t kUsualSize = 224;
  const auto usual = [&](size_t axis, int64_t extent) {
    return std::max<int64_t>(sample(node.output()->shape[axis], extent), 1);
  };
  return WinogradLayer{usual(0, 1), usual(2, kUsualSize), usual(3, kUsualSize),
                       filters[1].constant(), filters[0].constant()};
}

}  // namespace

int WinogradLayer::likely_side() const {
  return kernels::winograd_side(batch, height, width, in_channels, out_channels);
}

int64_t set_winograd_sides(Graph& graph, const std::function<int(const WinogradLayer&)>& choose) {
  // The variants of a layer must share its weights. The last, which is the most general, decides.
  std::map<std::vector<int>, std::optional<WinogradLayer>> layers;
  for_each_node(graph.main, [&](const Node& node) {
    if (node.is<Conv>()) layers[node.origins] = layer_of(node);
  });
  int64_t count = 0;
  for_each_node(graph.main, [&](Node& node) {
    auto* conv = std::get_if<Conv>(&node.primitive);
    if (conv == nullptr) return;
    const std::optional<WinogradLayer>& layer = layers.at(node.origins);
    conv->winograd_side = layer ? choose(*layer) : 0;
    if (conv->winograd_side != 0) ++count;
  });
  return count;
}

int64_t choose_winograd(Graph& graph) {
  return set_winograd_sides(graph, &WinogradLayer::likely_side);
}

}  // namespace om2
