// The model's inputs and outputs, between the tensors of the host program and what ONNX nodes see.
#pragma once

#include <span>
#include <vector>

#include "compiler/import/onnx_model.h"
#include "compiler/lower/datum.h"

namespace om2 {

/// The tensors that ValueInfo describes. Each extent is a constant or a new input symbol.
std::vector<Value*> new_input_tensors(Graph& graph, const ValueInfo& input);
/// The input that such tensors hold. Takes them off the front of `tensors`.
Datum read_input(Builder& b, std::span<Value* const>& tensors, const ValueInfo& input);

/// Appends the tensors that hold an output, and describes it.
ValueInfo write_output(Builder& b, const Datum& datum, const std::string& name,
                       const OnnxType& declared, std::vector<Value*>& tensors);

}  // namespace om2
