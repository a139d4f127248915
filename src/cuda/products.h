#pragma once

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "cuda/libraries.h"
#include "cuda/memory_pool.h"
#include "device/device.h"

namespace om2::cuda {

/// One queue's matmuls and convolutions: their plans, and the libraries' workspace.
class Products {
 public:
  Products(Libraries& libraries, MemoryPool& memory) : libraries_(libraries), memory_(memory) {}

  /// A recording of the launch must hold the plan, which may own code.
  std::shared_ptr<const Plan> launch(Kernel::Kind kind, const DeviceLaunch& launch,
                                     CUstream stream);

  /// Forgets the plans if there are many. No launch may be unfinished.
  void tidy();

 private:
  /// The kind, the operands' alignments and the task.
  using Key = std::array<int64_t, 2 + sizeof(om2_cuda_convolution) / sizeof(int64_t)>;

  template <class Task>
  std::shared_ptr<const Plan> launch_as(Kernel::Kind kind, const DeviceLaunch& launch,
                                        CUstream stream);
  template <class Task>
  Plan plan(const Task& task, const FirstLaunch& first);
  Plan plan_in_library(const om2_cuda_matmul& task, const FirstLaunch& first);
  Plan plan_in_library(const om2_cuda_convolution& task, const FirstLaunch& first);
  void* workspace(int64_t bytes);

  Libraries& libraries_;
  MemoryPool& memory_;
  CudnnHandle cudnn_;
  std::vector<std::shared_ptr<std::byte>> workspaces_;  // Earlier plans still use the smaller ones.
  int64_t workspace_bytes_ = 0;
  std::map<Key, std::shared_ptr<const Plan>> plans_;
};

}  // namespace om2::cuda
