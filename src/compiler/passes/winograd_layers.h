#pragma once

#include <compare>
#include <functional>

#include "compiler/graph/graph.h"

namespace om2 {

/// A 3x3 convolution that Winograd's algorithm can do, with usual extents for its open axes.
struct WinogradLayer {
  int64_t batch, height, width, in_channels, out_channels;

  /// What the cost model chooses, as Conv::winograd_side.
  int likely_side() const;
  auto operator<=>(const WinogradLayer&) const = default;
};

/// Gives every such convolution the side that `choose` gives its layer. Counts those other than 0.
int64_t set_winograd_sides(Graph& graph, const std::function<int(const WinogradLayer&)>& choose);

}  // namespace om2
