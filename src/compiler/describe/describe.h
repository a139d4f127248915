#pragma once

#include <vector>

#include "archive/debug_info.h"
#include "compiler/codegen/codegen.h"

namespace om2 {

/// The debug information of a program. `named` is what named_values gave before the passes.
DebugInfo describe_program(const Graph& graph, const std::vector<const Value*>& named,
                           const Plan& plan, const Program& program);

}  // namespace om2
