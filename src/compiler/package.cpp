#include "compiler/package.h"

#include <algorithm>
#include <set>

#include "archive/writer.h"
#include "compiler/toolchain/content_id.h"

namespace om2 {

bool prints_after(const CompileOptions& options, std::string_view step) {
  return options.print && std::ranges::any_of(options.print_after, [&](const std::string& name) {
           return name == step || name == "all";
         });
}

void report(const CompileOptions& options, std::string_view stage, int64_t done, int64_t total) {
  if (options.progress) options.progress(stage, done, total);
}

CompileSummary package(Graph& graph, ModelInfo info, const std::vector<Target>& targets,
                       Usage usage, const std::string& output, const CompileOptions& options) {
  ArchiveWriter archive(output);
  const Plan plan = make_plan(graph);
  check_plan(plan);
  if (prints_after(options, "plan")) options.print("# after plan\n" + to_string(plan));
  const Program program = generate_code(graph, plan, usage);
  if (!options.keep_source.empty()) save_sources(program.sources, options.keep_source);
  const Binaries binaries = build_binaries(
      program.sources, targets,
      [&](int64_t done, int64_t total) { report(options, "building kernels", done, total); });

  CompileSummary summary{.tasks = std::ssize(plan.tasks)};
  std::set<ContentId> stored;
  for (const Weight& weight : plan.weights) {
    report(options, "packing weights", std::ssize(info.weights), std::ssize(plan.weights));
    const Bytes bytes = weight.bytes();
    const ContentId& id = info.weights.emplace_back(content_id(bytes.view));
    archive.add_weight(id, weight.packing(), bytes.view);
    if (stored.insert(id).second) summary.weight_bytes += std::ssize(bytes.view);
  }
  for (const KernelLibrary& library : binaries.libraries) {
    archive.add_kernel_library(library.target, library.image.view);
    info.kernels[library.target.name] = library.ids;
  }
  info.shapes_depend_on_data = program.shapes_depend_on_data;
  archive.add_model(info, program.debug, binaries.host_program.view);
  summary.archive_bytes = archive.finish();
  summary.model = std::move(info);
  return summary;
}

}  // namespace om2
