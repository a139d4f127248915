#pragma once

#include <forward_list>
#include <span>
#include <string>
#include <vector>

#include "om2/om2.h"

namespace om2::runtime {

/// A copy of a run's arguments, down to but without the tensors' data. It checks nothing: what is
/// malformed stays so, and unread, for the run to refuse as om2_run would.
class CapturedRun {
 public:
  CapturedRun(std::span<const om2_value> inputs, const om2_run_options& options,
              size_t output_count);
  CapturedRun(const CapturedRun&) = delete;
  CapturedRun& operator=(const CapturedRun&) = delete;

  std::span<const om2_value> inputs() const { return inputs_; }
  const om2_run_options& options() const { return options_; }

 private:
  void capture_shape(om2_value& tensor);

  std::vector<om2_value> inputs_;
  om2_run_options options_;
  std::vector<om2_memory> buffers_;
  std::forward_list<std::string> names_;
  std::forward_list<std::vector<int64_t>> shapes_;
  std::forward_list<std::vector<om2_value>> sequences_;
};

}  // namespace om2::runtime
