#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace om2::python {

/// Releases the GIL while it lives. Python ends a daemon thread that wants the GIL back during exit
/// by unwinding its stack, which aborts C++; such a thread sleeps here instead.
class GilReleased {
 public:
  GilReleased() : state_(PyEval_SaveThread()) {}
  ~GilReleased() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      for (;;) pause();
    }
  }
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;

 private:
  PyThreadState* state_;
};

}  // namespace om2::python
