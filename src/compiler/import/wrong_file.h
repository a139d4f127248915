#pragma once

#include <string_view>

#include "base/error.h"

namespace om2 {

/// For a file that did not parse: says what it seems to be instead, and what to do about it.
Error not_onnx(std::string_view file);

}  // namespace om2
