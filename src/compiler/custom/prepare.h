#pragma once

#include "compiler/graph/graph.h"

namespace om2 {

/// Lets each custom node make its state, once for all its calls (variants, gears, branches), and
/// takes the inputs that it drops out of those calls.
void prepare_custom_nodes(Graph& graph);

}  // namespace om2
