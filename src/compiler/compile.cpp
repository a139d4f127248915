#include "compiler/compile.h"

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "compiler/import/import.h"
#include "compiler/lower/lower_model.h"
#include "compiler/ops/table.h"
#include "compiler/package.h"
#include "compiler/passes/pipeline.h"

namespace om2 {
namespace {

std::vector<Target> choose_targets(std::vector<std::string> names) {
  // People compile on one machine and deploy on another, which most likely has AVX2.
  if (names.empty()) names = {"native", "x86-64-v3"};
  std::vector<Target> targets;
  for (const Target& target : known_targets()) {
    const auto names_it = [&](const std::string& name) { return &target_named(name) == &target; };
    if (std::ranges::count_if(names, names_it) > 0) targets.push_back(target);
  }
  return targets;
}

OnnxModel import_model(const OnnxSource& source) {
  const auto is_built_in = [](std::string_view domain, std::string_view type) {
    return find_operator(domain, type) != nullptr;
  };
  return source.bytes.owner ? import_onnx_bytes(source.bytes, source.path, is_built_in)
                            : import_onnx_file(source.path, is_built_in);
}

ModelInfo lower(const OnnxSource& source, const CompileOptions& options, Graph& graph) {
  const OnnxModel model = import_model(source);
  const std::string place = "'" + source.path + "'";
  try {
    return lower_model(model, find_operator, options, graph);
  } catch (const NeedsSpecialisation& need) {
    throw NeedsSpecialisation(need.within(place), need.shapes, need.values);
  } catch (const Error& error) {
    throw error.within(place);
  }
}

}  // namespace

CompileSummary compile(const OnnxSource& source, const std::string& output,
                       const CompileOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const std::vector<Target> targets = choose_targets(options.targets);
  check_pass_names(options);

  report(options, "reading the model", 0, 1);
  Graph graph;
  ModelInfo info = lower(source, options, graph);
  info.name = std::filesystem::path(source.path).stem();
  std::map<std::string, int64_t> rewrites = run_pipeline(graph, options);
  CompileSummary summary =
      package(graph, std::move(info), targets, Usage::kRepeated, output, options);

  summary.rewrites = std::move(rewrites);
  summary.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return summary;
}

}  // namespace om2
