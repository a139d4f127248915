#pragma once

#include "compiler/compile.h"
#include "compiler/graph/graph.h"

namespace om2 {

/// As the pass choose_winograd, but by timing each algorithm on this machine, once for each shape
/// of layer. The winners are kept in the cache.
int64_t tune_winograd(Graph& graph, const CompileOptions& options);

}  // namespace om2
