#pragma once

#include <string>

#include "compiler/graph/graph.h"

namespace om2 {

/// One node a line, in a stable order, so that a diff shows what a pass did.
std::string to_string(const Graph& graph);

}  // namespace om2
