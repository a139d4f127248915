#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"

namespace om2 {

/// A shared library of operators in the form that an archive stores.
struct OperatorImage {
  Bytes bytes;
  std::vector<std::string> needs;
  bool stays_loaded = false;
};

/// Hides every symbol that the library defines, but for its entry. Otherwise two versions of it
/// would share their static variables (STB_GNU_UNIQUE), and neither could be unloaded.
/// Runs none of it. Throws Fault::kArgument for a file that is not such a library.
OperatorImage isolate(const Bytes& library);

}  // namespace om2
