// What an archive of several models needs decided: their names, and which options are whose.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/compile.h"
#include "compiler/import/onnx_model.h"

namespace om2 {

/// The name of each model in the archive. Refuses no model at all, and two of one name.
std::vector<std::string> model_names(std::span<const OnnxSource> sources);

/// Refuses an option that names an input or an axis which none of the models has.
void check_option_names(std::span<const OnnxModel> models, const CompileOptions& options);

/// The options, less whatever names an input or an axis that this model lacks.
CompileOptions options_for(const OnnxModel& model, CompileOptions options);

}  // namespace om2
