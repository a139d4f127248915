#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "base/tensor_data.h"
#include "cli/report.h"

namespace om2::cli {

/// In files and reports, the elements of a sequence are tensors called NAME/0, NAME/1 and so on.
struct NamedTensor {
  std::string name;
  TensorData data;
};

std::string element_name(std::string_view sequence, size_t index);

/// Throws Fault::kArgument if no memory could hold so many.
size_t element_count(std::span<const int64_t> shape);

std::vector<TensorReport> report_on(std::span<const NamedTensor> tensors);

}  // namespace om2::cli
