#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/import/model_limits.h"

namespace om2 {

/// A serialised ModelProto without the bulk of its tensors, which protobuf would copy, and cannot
/// parse beyond 2 GB. A tensor that had plain little-endian data has a `segment` in its place: the
/// range of `file` that holds those bytes. Absent if `file` is not well-formed.
std::optional<std::string> without_tensor_data(std::string_view file);

/// The depth of messages that the result can have. A subgraph takes three levels.
constexpr int kMostMessageDepth = 3 * kMostNesting + 16;

}  // namespace om2
