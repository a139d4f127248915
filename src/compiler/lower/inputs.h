#pragma once

#include <vector>

#include "archive/value_info.h"
#include "compiler/compile.h"
#include "compiler/import/onnx_model.h"

namespace om2 {

/// The inputs of the archive: those of the model, less the ones that `options` makes constants,
/// with the extents that `options` allows.
std::vector<ValueInfo> describe_inputs(const OnnxModel& model, const CompileOptions& options);

}  // namespace om2
