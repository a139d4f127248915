#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "base/element_type.h"

namespace om2 {

/// A tensor with its data, dense and row-major. The bytes need not be aligned.
struct TensorData {
  ElementType type = ElementType::kF32;
  std::vector<int64_t> shape;
  Bytes bytes;
};

}  // namespace om2
