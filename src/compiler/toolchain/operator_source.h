#pragma once

#include <functional>
#include <string>

#include "base/bytes.h"
#include "base/target.h"

namespace om2 {

/// Whether the file's name is that of C or C++ source.
bool is_operator_source(const std::string& path);

/// Builds a user's source file into a shared library, behind the cache. It may include its own
/// headers and om2's. `waiting` is called several times a second, and may throw.
Bytes build_operator_source(const std::string& path, const Target& target,
                            const std::function<void()>& waiting);

}  // namespace om2
