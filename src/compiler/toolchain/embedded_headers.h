#pragma once

#include <span>

namespace om2 {

struct EmbeddedHeader {
  const char* name;  // As included: "kernels/vec.h".
  const char* text;
};

/// The headers that generated code and custom operators may include, as they were when om2 was
/// built.
std::span<const EmbeddedHeader> embedded_headers();

}  // namespace om2
