#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/compile.h"
#include "compiler/import/onnx_model.h"

namespace om2 {

struct ChosenVariable {
  std::string name;
  bool is_state = false;
  bool is_read = false;
  bool is_written = false;
  std::optional<TensorData> weight;
  std::string source;
};

using ChosenVariables = std::vector<ChosenVariable>;

/// Applies the options' patterns, each of which must match in some model. A model's variables
/// become its last inputs, if it reads them, and its last outputs, if it writes them. They are
/// listed in that order, those that are read first.
std::vector<ChosenVariables> choose_variables(std::span<OnnxModel> models,
                                              const CompileOptions& options);

}  // namespace om2
