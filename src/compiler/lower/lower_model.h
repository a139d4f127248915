#pragma once

#include "compiler/compile.h"
#include "compiler/lower/choose_variables.h"
#include "compiler/lower/lowering.h"

namespace om2 {

/// Fills an empty graph with the model's primitives, and describes its inputs and outputs.
///
/// The model may be lowered several times, into the branches of an If on the inputs' shapes: once
/// for each gear; once for the likely case, in which axes that meet in a broadcast are equal and
/// slices need no clamping, so that shapes stay simple and patterns show; and once for all shapes.
ModelInfo lower_model(const OnnxModel& model, const ChosenVariables& variables,
                      OperatorLookup lookup, const CompileOptions& options, Graph& graph);

}  // namespace om2
