#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "runtime/inputs.h"
#include "runtime/interface.h"
#include "runtime/memory.h"
#include "runtime/outputs.h"
#include "runtime/site.h"

namespace om2::runtime {

/// Gives kernels the caller's tensors: in place if they lie on the device and are aligned, else in
/// memory that is kept for the next run. Refuses another GPU's memory, with Fault::kArgument.
class Staging {
 public:
  Staging(const Interface& interface, const Site& site);

  /// The queue must be idle.
  void begin_run() { deliveries_.clear(); }
  /// These give the address for kernels, once in a run for each plain tensor.
  void* input(const Inputs& inputs, size_t tensor);
  void* output(const Outputs& outputs, size_t tensor);
  /// Queues the copies into the outputs that are not written in place.
  void deliver_outputs() const;

 private:
  struct Stage {
    const Port* port;
    Memory memory;
  };

  struct Delivery {
    void* target;
    const void* source;
    size_t bytes;
  };

  static std::vector<Stage> stages_for(const std::vector<Port>& ports);
  /// `data` itself, if kernels can use it.
  void* address_for(Stage& stage, std::string_view role, const void* data, size_t bytes);

  const Site& site_;
  std::vector<Stage> inputs_, outputs_;  // By plain tensor.
  std::vector<Delivery> deliveries_;
};

}  // namespace om2::runtime
