#include "cuda/products.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace om2::cuda {
namespace {

constexpr size_t kMostPlans = 2048;
constexpr uint64_t kLeastWorkspace = 32 << 20;

/// Ours keeps a NaN, as ONNX's does, at the price of a pass over the result. Theirs may give zero.
template <class Task>
constexpr bool kLibraryDoesRelu = true;

template <class Task>
Task task_of(std::span<const int64_t> scalars) {
  Task task{};
  std::memcpy(&task, scalars.data(), std::min(sizeof(Task), scalars.size_bytes()));
  return task;
}

Operands operands_of(const om2_cuda_product& product, std::span<void* const> given) {
  const bool bias = product.has_bias != 0;
  const bool residual = product.has_residual != 0;
  require_invariant(std::ssize(given) == 3 + bias + residual, "a product lacks operands");
  return {given[0], given[1], given[2], bias ? given[3] : nullptr,
          residual ? given.back() : nullptr};
}

int64_t alignments_of(std::span<void* const> operands) {
  int64_t all = 0;
  for (const void* operand : operands) all = all << 8 | alignment_of(operand);
  return all;
}

/// What remains of the epilogue when `done` has been computed.
om2_cuda_product rest_of(om2_cuda_product product, const om2_cuda_product& done) {
  product.scale_bits = std::bit_cast<uint32_t>(1.0F);
  product.has_bias -= done.has_bias;
  product.has_residual -= done.has_residual;
  product.has_relu -= done.has_relu;
  return product;
}

}  // namespace

std::shared_ptr<const Plan> Products::launch(Kernel::Kind kind, const DeviceLaunch& launch,
                                             CUstream stream) {
  return kind == Kernel::Kind::kMatmul ? launch_as<om2_cuda_matmul>(kind, launch, stream)
                                       : launch_as<om2_cuda_convolution>(kind, launch, stream);
}

void Products::tidy() {
  if (plans_.size() > kMostPlans) plans_.clear();
}

template <class Task>
std::shared_ptr<const Plan> Products::launch_as(Kernel::Kind kind, const DeviceLaunch& launch,
                                                CUstream stream) {
  const auto task = task_of<Task>(launch.scalars);
  const om2_cuda_matmul shape = as_matrices(task);
  if (shape.batch == 0 || shape.m == 0 || shape.n == 0) return nullptr;
  const Operands operands = operands_of(task.product, launch.operands);

  Key key{static_cast<int64_t>(kind), alignments_of(launch.operands)};
  static_assert(sizeof(Task) <= sizeof(Key) - 2 * sizeof(int64_t));
  std::memcpy(&key[2], &task, sizeof(Task));
  if (const auto known = plans_.find(key); known != plans_.end()) {
    (*known->second)(operands, stream);
    return known->second;
  }
  const FirstLaunch first{operands, stream, [this](int64_t bytes) { return workspace(bytes); }};
  return plans_[key] = std::make_shared<const Plan>(plan(task, first));
}

/// The library does all that it can: the epilogue too, or the sums alone, or nothing.
template <class Task>
Plan Products::plan(const Task& task, const FirstLaunch& first) {
  Task part = task;
  if (!kLibraryDoesRelu<Task>) part.product.has_relu = 0;
  const auto ask_library = [&] { return plan_in_library(part, first); };
  Plan start = unless_declined(ask_library);
  if (!start && has_epilogue(part.product)) {
    part.product.has_bias = part.product.has_residual = part.product.has_relu = 0;
    start = unless_declined(ask_library);
  }
  if (!start) return libraries_.plain().whole(task, first);

  om2_cuda_matmul rest = as_matrices(task);
  rest.product = rest_of(task.product, part.product);
  if (!has_epilogue(rest.product)) return start;
  return [start, finish = libraries_.plain().finish(rest, first)](const Operands& operands,
                                                                  CUstream stream) {
    start(operands, stream);
    finish(operands, stream);
  };
}

Plan Products::plan_in_library(const om2_cuda_matmul& task, const FirstLaunch& first) {
  return plan_matmul(libraries_.cublas(), task, first);
}

Plan Products::plan_in_library(const om2_cuda_convolution& task, const FirstLaunch& first) {
  if (!cudnn_) cudnn_ = libraries_.borrow_cudnn();
  return plan_convolution(cudnn_.get(), task, first);
}

void* Products::workspace(int64_t bytes) {
  if (bytes == 0) return nullptr;
  if (bytes > workspace_bytes_) {
    const int64_t size = std::max(kLeastWorkspace, std::bit_ceil<uint64_t>(bytes));
    workspaces_.push_back(
        own(memory_.allocate(size), [&pool = memory_](std::byte* block) { pool.free(block); }));
    workspace_bytes_ = size;
  }
  return workspaces_.back().get();
}

}  // namespace om2::cuda
