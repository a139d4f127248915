#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "loader/operator_step.h"
#include "om2/custom_op.h"
#include "om2/kernel_abi.h"
#include "runtime/custom_node.h"
#include "runtime/memory.h"

namespace om2::runtime {

/// Executes custom nodes for one workspace, and provides their services. Once it has met a node's
/// sizes it allocates nothing for them again.
class CustomCall : public StepProvider<CustomCall, om2_op_call> {
 public:
  CustomCall();

  /// `task` has the operands and scalars that program_abi.h describes. `task_error` is where its
  /// `parallel` leaves a failure, which this takes. Throws Error.
  void execute(const RestoredNode& custom, const om2_kernel_call& task,
               std::exception_ptr& task_error);
  /// Clears the memory of the last node's outputs past what it gave: a tracer looks at all of it.
  void clear_unwritten() const;

 private:
  struct Output {
    void* data = nullptr;                 // Null unless infer has set it.
    std::span<const int64_t> inferred{};  // For a count, its bound.
    size_t first_extent = 0;              // In `declared_`.
    bool is_declared = false;
  };

  void bind();
  /// Checks that each output was given, and stores the counts.
  void conclude();
  void require_outside_parallel(const char* service) const;

  void* declare_output(size_t position, om2_type type, size_t rank, const int64_t* shape);
  int is_wanted(size_t position) const;
  void* take_memory(size_t bytes);
  bool share_out(int64_t blocks, int64_t block_cycles, size_t scratch_bytes, om2_op_work work,
                 void* context);

  const CustomNodeInfo* info_ = nullptr;
  const om2_kernel_call* task_ = nullptr;
  std::exception_ptr* task_error_ = nullptr;
  std::vector<om2_value> inputs_;
  std::vector<Output> outputs_;
  std::vector<int64_t> declared_;  // The outputs' extents, as execute has given them.
  std::span<int64_t> counts_;
  std::vector<Memory> memory_;  // A block for each request of one execution.
  size_t requests_ = 0;
  bool in_parallel_ = false;
};

}  // namespace om2::runtime
