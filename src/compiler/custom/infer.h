#pragma once

#include <optional>
#include <vector>

#include "compiler/custom/node.h"
#include "compiler/lower/operator.h"

namespace om2 {

struct InferredOutput {
  ElementType type;
  Shape shape;            // Where the operator decides an extent, its bound.
  std::vector<int> axes;  // As in CustomTensor.
};

struct Inferred {
  std::vector<std::optional<InferredOutput>> outputs;
  int counts = 0;  // How many extents the operator decides.
};

/// Runs the operator's infer, which adds guards to the graph. Each output that the node has is set.
Inferred infer(const OpContext& op, const CustomNode& node);

}  // namespace om2
