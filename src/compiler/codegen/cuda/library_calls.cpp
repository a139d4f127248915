// Calls of the functions in kernels/cuda/library.h.
#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "compiler/codegen/cuda/kernels.h"
#include "compiler/codegen/kernels.h"

namespace om2::cuda {
namespace {

constexpr int kThreads = 256;  // As in that header.
constexpr size_t kMostNamed = 8;

/// The blocks that a function needs. Nothing, if a GPU lacks it.
std::optional<Dim> blocks_for(const LibraryCall& call) {
  if (call.custom) return std::nullopt;
  if (call.function.starts_with("running_")) {
    return ceil_div(call.scalars[0] * call.scalars[2], kThreads);
  }
  if (call.function == "top_k") return call.scalars[0];
  if (call.function == "nonzero_positions") return Dim(1);
  return std::nullopt;
}

}  // namespace

void write_library_call(const Task& task, KernelText& text) {
  text.include("library.h");
  text.set_grid(blocks_for(*task.node->as<LibraryCall>()).value_or(0), kThreads);
  write_call_statement(task, text);
}

void require_kernels(const Graph& graph) {
  std::vector<std::string> names;
  for_each_node(graph.main, [&](const Node& node) {
    const auto* call = node.as<LibraryCall>();
    if (call == nullptr || blocks_for(*call)) return;
    const std::string& name =
        node.origins.empty() ? call->function : graph.origins[node.origins.back()];
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  });
  if (names.empty()) return;
  const size_t others = names.size() - std::min(names.size(), kMostNamed);
  names.resize(names.size() - others);
  if (others > 0) names.push_back(fmt::format("and {} more", others));
  throw Error(
      Fault::kUnsupported,
      fmt::format("there is no GPU kernel for node {}", comma_separated(names)),
      "compile for CPU targets alone, or cut the model in two and run that part on the CPU");
}

}  // namespace om2::cuda
