#include "compiler/package.h"

#include <algorithm>
#include <set>

#include "compiler/custom/store.h"
#include "compiler/describe/describe.h"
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

Package::Package(const std::string& output, const CompileOptions& options)
    : options_(options), archive_(output, options.external_weights) {}

void Package::add(Graph& graph, const std::vector<const Value*>& named, ModelInfo info,
                  Usage usage) {
  const Plan plan = make_plan(graph, info.variables);
  check_plan(plan);
  if (prints_after(options_, "plan")) options_.print("# after plan\n" + to_string(plan));
  Program program = generate_code(plan, usage);
  info.shapes_depend_on_data = program.shapes_depend_on_data;
  info.variable_reads = plan.variable_reads;
  sources_.push_back(std::move(program.sources));
  debug_.push_back(describe_program(graph, named, plan, program));
  summary_.models.push_back({.info = std::move(info), .tasks = std::ssize(plan.tasks)});
  store_weights(plan, program, summary_.models.back());
}

void Package::store_weights(const Plan& plan, const Program& program, ModelSummary& model) {
  std::vector<ContentId>& ids = model.info.weights;
  std::set<ContentId> counted;
  const auto add_weight = [&](const Bytes& bytes, const std::string& packing) {
    const int64_t size = std::ssize(bytes.view);
    const ContentId& id = ids.emplace_back(content_id(bytes.view));
    if (archive_.add_weight(id, packing, bytes.view)) summary_.weight_bytes += size;
    if (counted.insert(id).second) model.weight_bytes += size;
  };
  for (const Weight& weight : plan.weights) {
    report(options_, "packing weights", std::ssize(ids), std::ssize(plan.weights));
    add_weight(weight.bytes(), weight.packing());
  }
  store_custom_nodes(program.custom_nodes, model.info, archive_, add_weight);
  for (const CustomLibraryInfo& library : model.info.custom_libraries) {
    if (std::string text = warning_about(library); !text.empty()) summary_.warnings.insert(text);
  }
}

void Package::keep_sources() const {
  for (size_t model = 0; model < sources_.size(); ++model) {
    const std::string own = sources_.size() > 1 ? "/model_" + std::to_string(model) : "";
    save_sources(sources_[model], options_.keep_source + own);
  }
}

CompileSummary Package::finish(const std::vector<Target>& targets) {
  if (!options_.keep_source.empty()) keep_sources();
  const Binaries binaries = build_binaries(sources_, targets, [&](int64_t done, int64_t total) {
    report(options_, "building kernels", done, total);
  });
  for (const KernelLibrary& library : binaries.libraries) {
    archive_.add_kernel_library(library.target, library.image.view);
  }
  for (size_t model = 0; model < summary_.models.size(); ++model) {
    ModelInfo& info = summary_.models[model].info;
    for (const KernelLibrary& library : binaries.libraries) {
      info.kernels[library.target.name] = library.ids[model];
    }
    archive_.add_model(info, debug_[model], binaries.host_programs[model].view);
  }
  summary_.archive_bytes = archive_.finish();
  return std::move(summary_);
}

}  // namespace om2
