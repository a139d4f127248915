#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "base/tensor_data.h"
#include "compiler/custom/libraries.h"
#include "compiler/import/onnx_model.h"

namespace om2 {

/// An ONNX node with its custom operator. All its calls in a graph share this.
struct CustomNode {
  CustomNodeInfo info;
  std::vector<Bytes> weights;  // As the info describes them.
  std::shared_ptr<const CustomLibrary> library;
  const om2_operator* steps;
};

/// A node that has its attributes, but as yet no tensors and no state.
CustomNode bind_node(const OnnxNode& node, const CustomLibraries::Choice& choice);

/// Constants that an operator is shown, for as long as it may look at them.
class ShownConstants {
 public:
  const om2_value* show(TensorData data);

 private:
  std::deque<std::pair<TensorData, om2_value>> shown_;
};

}  // namespace om2
