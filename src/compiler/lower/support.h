#pragma once

#include "compiler/lower/lowering.h"

namespace om2 {

/// Throws one error that lists every operator, attribute and opset of the model that om2 lacks.
void require_supported(const OnnxModel& model, OperatorLookup lookup);

}  // namespace om2
