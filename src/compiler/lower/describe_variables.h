#pragma once

#include <vector>

#include "archive/model_info.h"
#include "compiler/graph/builder.h"
#include "compiler/lower/choose_variables.h"

namespace om2 {

/// Extents as the code for the likely case has them, where axes that meet are the same Dim.
struct LikelyShapes {
  std::vector<Shape> inputs;    // By input; empty for a sequence.
  std::vector<Value*> results;  // By result of the main block.
};

/// Takes the variables off the ends of the inputs and outputs of `info`, and enters them there and
/// in the graph as what they are.
void describe_variables(const ChosenVariables& chosen, const LikelyShapes& likely, Builder& builder,
                        ModelInfo& info);

}  // namespace om2
