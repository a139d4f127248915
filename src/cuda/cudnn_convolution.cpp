#include "cuda/cudnn_convolution.h"

#include <algorithm>

#include "cuda/cudnn_operations.h"

namespace om2::cuda {
namespace {

constexpr int64_t kMostWorkspace = int64_t{1} << 30;

struct Search {
  cudnnBackendHeurMode_t heuristic;
  bool compiles;  // Which takes up to seconds.
};

/// A fused convolution gets only the first: the others lose to a pass for the epilogue.
constexpr Search kSearches[] = {
    {CUDNN_HEUR_MODE_A, false}, {CUDNN_HEUR_MODE_FALLBACK, false}, {CUDNN_HEUR_MODE_A, true}};

bool is_harmless(cudnnBackendNumericalNote_t note, const om2_cuda_product& product) {
  if (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE) {
    return product.factor_type != OM2_FLOAT32 || product.allows_tf32 != 0;
  }
  return note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;  // The others lose digits or vary.
}

bool suits(const Descriptor& configuration, const om2_cuda_product& product, Search search) {
  const Descriptor engine =
      configuration.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  const auto numerics = engine.values<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto habits = engine.values<cudnnBackendBehaviorNote_t>(
      CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  const bool compiles = std::ranges::count(habits, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
  return compiles == search.compiles &&
         std::ranges::all_of(numerics, [&](auto note) { return is_harmless(note, product); });
}

Plan plan_engine(cudnnHandle_t handle, const Descriptor& configuration,
                 const om2_cuda_product& product, const FirstLaunch& first) {
  const Descriptor plan = Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                              .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
                              .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)
                              .finalize();
  const int64_t bytes =
      plan.values<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1).at(0);
  if (bytes > kMostWorkspace) throw Declined("a huge workspace");
  void* workspace = first.workspace(bytes);
  return first.tried([=](const Operands& operands, CUstream stream) {
    OM2_CHECKED(cudnnSetStream, handle, stream);
    OM2_CHECKED(cudnnBackendExecute, handle, plan.get(),
                variant_pack(product, operands, workspace).get());
  });
}

/// The first engine that suits and runs, in the heuristic's order.
Plan plan_best(cudnnHandle_t handle, const Descriptor& graph, Search search,
               const om2_cuda_product& product, const FirstLaunch& first) {
  const Descriptor advice =
      Descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
          .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
          .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, search.heuristic)
          .finalize();
  for (const Descriptor& configuration :
       advice.parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                    advice.part_count(CUDNN_ATTR_ENGINEHEUR_RESULTS))) {
    Plan plan = unless_declined([&] {
      if (!suits(configuration, product, search)) return Plan();
      return plan_engine(handle, configuration, product, first);
    });
    if (plan) return plan;
  }
  return {};
}

}  // namespace

CudnnHandle new_cudnn_handle() try {
  cudnnHandle_t handle = nullptr;
  OM2_CHECKED(cudnnCreate, &handle);
  return own(handle, cudnnDestroy);
} catch (const Declined& error) {
  throw library_error(error.cause());  // No slower way should hide this.
}

Plan plan_convolution(cudnnContext* handle, const om2_cuda_convolution& task,
                      const FirstLaunch& first) {
  const bool fused = has_epilogue(task.product);
  if (fused && task.groups > 1) throw Declined("the engines made for groups do not fuse");
  OM2_CHECKED(cudnnSetStream, handle, first.stream);  // Its last one may have been destroyed.
  const Descriptor graph = Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                               .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_of(task))
                               .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
                               .finalize();
  for (const Search search : kSearches) {
    Plan plan =
        unless_declined([&] { return plan_best(handle, graph, search, task.product, first); });
    if (plan) return plan;
    if (fused) break;
  }
  throw Declined("no engine");
}

}  // namespace om2::cuda
