#pragma once

#include <forward_list>
#include <span>
#include <vector>

#include "bindings.h"
#include "om2/om2.h"

namespace om2::python {

/// A dict of inputs as the C API takes it. It holds on to all that it points to, since other
/// threads may change the dict, or reshape an array, during the run.
class Inputs {
 public:
  Inputs(const nb::dict& inputs, nb::handle encode);

  std::span<const om2_value> values() const { return values_; }

 private:
  nb::handle hold(nb::handle object) { return held_.emplace_back(nb::borrow(object)); }
  void add(nb::handle name, nb::handle object, nb::handle encode);
  om2_value encoded(nb::handle object);

  std::vector<om2_value> values_;
  std::vector<nb::object> held_;
  std::vector<int64_t> shapes_;  // Of values_, end to end.
  std::forward_list<TensorData> tensors_;
  std::forward_list<std::vector<om2_value>> sequences_;
};

}  // namespace om2::python
