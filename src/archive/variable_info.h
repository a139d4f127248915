#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "archive/form.h"
#include "archive/value_info.h"

namespace om2 {

/// An extent of the zeros that a variable starts as: that of an input's axis, or else `fixed`.
struct InitialExtent {
  int64_t fixed = 0;
  std::optional<size_t> input;
  size_t axis = 0;
};

/// A tensor that a session keeps between runs, and shares by name between its models.
struct VariableInfo : ValueInfo {
  bool is_state = false;  // Otherwise a weight, which the model never writes.
  bool is_read = false;
  bool is_written = false;
  AxisOrder order;  // In which it is written.
  /// The axis along which it grows from run to run. It is appended to in place only where that
  /// axis is the first in `order`.
  std::optional<size_t> growth_axis;

  // It starts as the first of these that it has.
  std::string source;            // Another variable, cast.
  std::optional<size_t> weight;  // One of the model's, row-major.
  std::vector<InitialExtent> zeros;
};

/// A form in which the model's kernels read a variable.
struct VariableRead {
  size_t variable = 0;
  TensorForm form;
};

}  // namespace om2
