#pragma once

#include <functional>
#include <vector>

#include "compiler/import/onnx_model.h"

namespace om2 {

/// A graph as the file has it: its nodes in any order, and not all of them needed.
struct Draft {
  struct Node {
    OnnxNode node;
    std::vector<OnnxValueId> captures;  // What its subgraphs read from outside themselves.
  };
  struct Constant {
    OnnxValueId value;
    std::function<TensorData()> read;  // Never called for one that is not needed.
  };
  std::vector<OnnxGraph::Port> inputs;
  std::vector<OnnxGraph::Port> outputs;
  std::vector<Constant> constants;
  std::vector<Node> nodes;
};

/// Drops what no output needs, and moves a node forward where an earlier one reads its result.
/// Adds to `captures` the values that the graph reads but does not define. Throws on a cycle.
OnnxGraph finish(Draft draft, std::vector<OnnxValueId>& captures);

}  // namespace om2
