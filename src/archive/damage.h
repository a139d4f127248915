#pragma once

#include <string>

#include "base/error.h"

namespace om2 {

[[noreturn]] inline void throw_damaged(const std::string& detail) {
  throw Error(Fault::kArchive, "the archive is damaged: " + detail,
              "copy it again, or compile the model again");
}

/// Another ZIP tool has written the archive anew, so that it can no longer be used in place.
[[noreturn]] inline void throw_repacked(const std::string& detail) {
  throw Error(Fault::kArchive, "the archive is damaged or was repacked: " + detail,
              "use the file exactly as `om2 compile` wrote it");
}

}  // namespace om2
