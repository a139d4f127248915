#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/element_type.h"

namespace om2 {

/// A content id: SHA-256, in lower-case hex.
using ContentId = std::string;

/// One axis of an input or output: fixed when min equals max.
struct AxisInfo {
  int64_t min = 0;
  int64_t max = INT64_MAX;
  std::string name;  // As the ONNX file calls it; may be empty.
};

enum class ValueKind : uint8_t { kTensor, kSequence };

/// An input or output of a model. The host program sees each as one to three plain tensors, in this
/// order: if optional, a bool scalar that tells whether it is present (when not, the others are
/// empty, or one zero element at rank 0); then the tensor itself or, for a sequence, all elements'
/// data end to end [total] and their shapes as int64 [length, rank].
struct ValueInfo {
  std::string name;
  ValueKind kind = ValueKind::kTensor;
  bool optional = false;
  ElementType type = ElementType::kF32;
  std::vector<AxisInfo> axes;  // Of the tensor, or of each element of the sequence.
};

/// What loading a model needs.
struct ModelInfo {
  std::string name;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::map<std::string, std::vector<ContentId>> kernels;  // By target, in the program's order.
  std::vector<ContentId> weights;                         // In the program's order.
  /// False promises that the host program never reads through om2_frame.addresses, so that it may
  /// be run without data or kernels to learn the outputs' shapes.
  bool shapes_depend_on_data = true;
  /// From the ONNX file: producer_name, graph_name, domain, description, graph_description,
  /// version.
  std::map<std::string, std::string> origin;
  std::map<std::string, std::string> properties;  // The ONNX file's metadata_props.
};

struct TaskInfo {
  std::string kind;                // "matmul", "map", ...
  std::vector<std::string> nodes;  // The ONNX nodes whose work it does, as "'name' (Type)".
};

/// A condition on shapes that the host program tests. Its message is `text` with the values that
/// the program reports between the pieces.
struct CheckInfo {
  std::vector<std::string> text;
  std::string remedy;
};

/// What only errors and tools need, so that loading does not parse it.
struct DebugInfo {
  std::vector<TaskInfo> tasks;
  std::vector<CheckInfo> checks;
};

}  // namespace om2
