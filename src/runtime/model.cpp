#include "runtime/model.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "runtime/workspace.h"

namespace om2::runtime {

Model::Model(ArchiveReader archive, const om2_load_options& options)
    : program_(load_program(std::move(archive), options)), threads_(options.threads) {}

Model::~Model() {
  for (const std::atomic<Workspace*>& place : idle_) delete place.load();
}

void Model::run(std::span<const om2_value> inputs, om2_run_options options, Result* result) const {
  if (options.threads == 0) options.threads = threads_;
  if (result != nullptr) result->interface = program_.interface;
  borrow_workspace()->run(inputs, options, result, Purpose::kCompute);
}

void Model::output_shapes(std::span<const om2_value> inputs, Result& result) const {
  if (interface().info().shapes_depend_on_data ||
      !std::ranges::all_of(interface().outputs(), &Port::is_plain)) {
    throw Error(Fault::kUnsupported,
                fmt::format("'{}': the model's shapes depend on data, so only a run can tell them",
                            program_.archive.name()),
                "run it, and take the outputs from the result or through an allocator");
  }
  result.interface = program_.interface;
  borrow_workspace()->run(inputs, {.threads = threads_}, &result, Purpose::kShapes);
}

std::unique_ptr<Workspace, Model::GiveBack> Model::borrow_workspace() const {
  for (std::atomic<Workspace*>& place : idle_) {
    if (place.load(std::memory_order_relaxed) == nullptr) continue;
    if (Workspace* workspace = place.exchange(nullptr)) return {workspace, {this}};
  }
  return {new Workspace(program_), {this}};
}

void Model::GiveBack::operator()(Workspace* workspace) const {
  for (std::atomic<Workspace*>& place : model->idle_) {
    Workspace* empty = nullptr;
    if (place.compare_exchange_strong(empty, workspace)) return;
  }
  delete workspace;
}

}  // namespace om2::runtime
