// Reading the .npy files that users give. base/npy.h writes them.
#pragma once

#include <optional>
#include <string>

#include "base/npy.h"

namespace om2::cli {

/// Gives a dense, aligned tensor in this machine's byte order, in place if the file has it so.
/// Unnamed records are taken to be of type `expected`. Errors name `label`.
TensorData parse_npy(const Bytes& file, const std::string& label,
                     std::optional<ElementType> expected);

}  // namespace om2::cli
