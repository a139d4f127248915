#pragma once

#include <optional>
#include <vector>

#include "compiler/graph/graph.h"

namespace om2 {

/// Computes values that are the same in every run, by building a program for the baseline target
/// and running it. Gives nothing if the data make that run fail.
std::optional<std::vector<Bytes>> evaluate(const Graph& graph, const std::vector<Value*>& values);

}  // namespace om2
