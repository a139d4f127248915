// The C API of trace.h, with ownership and exceptions. Needs C++20.
#pragma once

#include <memory>

#include "om2/om2.hpp"
#include "om2/trace.h"

namespace om2 {
inline namespace api {

/// Watches the runs that name it: `model.run(inputs, {.tracer = tracer.get()})`.
class Tracer {
 public:
  /// An exception that a callback throws fails the run.
  explicit Tracer(om2_trace_options options) {
    options.struct_size = sizeof options;
    om2_tracer* tracer = nullptr;
    Exception::check(om2_tracer_create(&options, &tracer));
    tracer_.reset(tracer);
  }

  om2_tracer* get() const { return tracer_.get(); }

 private:
  struct Free {
    void operator()(om2_tracer* tracer) const { om2_tracer_free(tracer); }
  };
  std::unique_ptr<om2_tracer, Free> tracer_;
};

}  // namespace api
}  // namespace om2
