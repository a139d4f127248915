#pragma once

#include <optional>
#include <string>

#include "compiler/graph/graph.h"

namespace om2 {

/// What is wrong with a graph, if anything: a value that is read where it does not exist, or an
/// expression that does not fit its node.
std::optional<std::string> find_fault(const Graph& graph);

}  // namespace om2
