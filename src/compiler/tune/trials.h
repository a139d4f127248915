#pragma once

#include <functional>
#include <vector>

#include "compiler/compile.h"
#include "compiler/graph/graph.h"

namespace om2 {

/// Fills a graph that has one float32 input and one output, both of fixed shape.
using Trial = std::function<void(Graph& graph)>;

/// Builds the trials for this CPU, and gives the median seconds of each on all its threads. They
/// take turns, so each finds the caches as a layer of a model would: filled by others.
std::vector<double> time_trials(const std::vector<Trial>& trials, const CompileOptions& options);

/// Differs between machines on which timings would.
std::string machine_identity();

}  // namespace om2
