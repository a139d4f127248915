#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "om2/trace.h"

namespace om2::runtime {

class Dump;

/// What the caller wants to see of the runs that name it.
class Tracer {
 public:
  explicit Tracer(const om2_trace_options& options);
  ~Tracer();

  int32_t check() const { return options_.check; }
  bool wants_profile() const { return options_.on_profile != nullptr; }
  bool wants_tensors() const { return options_.on_tensors != nullptr || dump_ != nullptr; }

  /// Whether a filter chooses all the operands of a task that works for these nodes.
  bool chooses(std::span<const om2_node> nodes) const;
  bool chooses(const om2_value& tensor) const { return matches(tensor.name); }
  bool wants_inputs() const { return options_.operands != OM2_OUTPUTS_ONLY; }
  bool wants_outputs() const { return options_.operands != OM2_INPUTS_ONLY; }

  /// Null if there is none.
  Dump* dump() const { return dump_.get(); }
  /// These throw Fault::kCancelled if the callback asks to stop.
  void give_profile(const om2_task_record& record) const { call(options_.on_profile, record); }
  void give_tensors(const om2_task_record& record) const { call(options_.on_tensors, record); }

 private:
  bool matches(const char* name) const;
  void call(om2_task_callback callback, const om2_task_record& record) const;

  om2_trace_options options_;  // Its strings are the caller's, and gone.
  std::vector<std::string> filters_;
  std::unique_ptr<Dump> dump_;
};

}  // namespace om2::runtime

struct om2_tracer : om2::runtime::Tracer {
  using Tracer::Tracer;
};
