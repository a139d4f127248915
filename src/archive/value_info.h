#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/element_type.h"

namespace om2 {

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

}  // namespace om2
