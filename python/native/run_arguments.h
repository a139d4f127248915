#pragma once

#include <exception>
#include <optional>
#include <span>
#include <vector>

#include "arrays.h"
#include "inputs.h"
#include "om2/om2.hpp"
#include "tensor.h"

namespace om2::python {

/// Of a `Tracer` of _native.pyi.
om2_tracer* tracer_in(nb::handle tracer);

/// What the C API needs for one run, with a hold on every Python object that it points into.
class RunArguments {
 public:
  /// `options` is None or a `RunOptions` of _native.pyi.
  RunArguments(const Model& model, const nb::dict& inputs, nb::handle encode, nb::handle options);

  std::span<const om2_value> inputs() const { return inputs_.values(); }
  const om2_run_options& options() const { return options_; }

  /// Once. `finish` gives the result of the run, or throws its failure.
  template <class Finish>
  nb::list take_outputs(const Finish& finish) {
    try {
      return outputs_of(finish());
    } catch (const Exception&) {
      if (allocation_failure_) std::rethrow_exception(allocation_failure_);  // It says more.
      throw;
    }
  }

 private:
  static void* allocate_on_gpu(void* context, size_t output, const om2_value* tensor);
  void read(const nb::dict& options);
  void read_for_gpu(const nb::dict& options);
  nb::list outputs_of(const Result& result);

  Inputs inputs_;
  nb::object held_options_;
  /// Each output has memory of its own, so that keeping one does not keep the others.
  std::vector<ArrayMemory> memory_;
  std::vector<std::optional<Tensor>> gpu_memory_;  // In its place, if outputs stay on `gpu_`.
  int gpu_ = 0;
  std::exception_ptr allocation_failure_;
  om2_run_options options_{};
};

}  // namespace om2::python
