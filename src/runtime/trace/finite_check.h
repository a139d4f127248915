#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "archive/debug_info.h"
#include "runtime/program.h"
#include "runtime/trace/operand.h"

namespace om2::runtime {

/// Stops a run at its first NaN or infinity, with Fault::kRun.
///
/// Unless it is strict, it lets minus infinity pass as a mask: in an input or a weight, and in what
/// a task makes of a mask or of a constant that spells one. A softmax should then absorb it; if it
/// reaches an output of the model instead, the error says where it came from.
class FiniteCheck {
 public:
  FiniteCheck(const Program& program, const DebugInfo& debug, bool strict)
      : program_(program), debug_(debug), strict_(strict) {}

  void check_inputs(uint32_t task, std::span<Operand> inputs, void* const* addresses);
  /// After check_inputs for the same task.
  void check_outputs(uint32_t task, std::span<Operand> outputs, void* const* addresses);

 private:
  /// "the input 'x'", or the like of a weight or a variable; empty for what the run computes.
  std::string given_as(const TensorInfo& tensor) const;
  bool passes(const Statistics& found, bool may_be_mask) const;

  const Program& program_;
  const DebugInfo& debug_;
  bool strict_;
  std::map<const TensorInfo*, Statistics> weights_;  // Each is read once.
  std::map<uint32_t, std::string> sources_;          // By buffer: where its -inf came from.

  // Of the task in hand.
  bool reads_mask_ = false;
  std::string source_;
};

}  // namespace om2::runtime
