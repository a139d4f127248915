#pragma once

#include <string>
#include <vector>

#include "base/target.h"
#include "compiler/codegen/codegen.h"
#include "compiler/compile.h"

namespace om2 {

/// Takes a graph the rest of the way: plans it, generates and builds its code, and writes the
/// archive. `info` has the model's inputs and outputs. Of `options`, it heeds only what to print,
/// keep and report.
CompileSummary package(Graph& graph, ModelInfo info, const std::vector<Target>& targets,
                       Usage usage, const std::string& output, const CompileOptions& options);

/// Whether the options ask for the model to be printed after this step.
bool prints_after(const CompileOptions& options, std::string_view step);
void report(const CompileOptions& options, std::string_view stage, int64_t done, int64_t total);

}  // namespace om2
