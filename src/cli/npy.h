// NumPy's .npy format: https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html
//
// Types that NumPy lacks are stored as ml_dtypes stores them: as unnamed records of one or two
// bytes, so a file does not say which type it holds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tensor_data.h"

namespace om2::cli {

/// Gives a dense, aligned tensor in this machine's byte order, in place if the file has it so.
/// Unnamed records are taken to be of type `expected`. Errors name `label`.
TensorData parse_npy(const Bytes& file, const std::string& label,
                     std::optional<ElementType> expected);

std::vector<std::byte> format_npy(const TensorData& tensor);

}  // namespace om2::cli
