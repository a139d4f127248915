// Calling NVIDIA's driver and libraries. Whoever implements a function of device.h makes the
// device's context current; everything else in this folder relies on that.
#pragma once

#include <cuda.h>

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"

/// Calls the function, and passes its status to the check() for that type of status.
#define OM2_CHECKED(function, ...) check(function(__VA_ARGS__), #function)

namespace om2::cuda {

void check(CUresult status, const char* call);

/// Throws Fault::kMemory.
[[noreturn]] void throw_device_full(std::string_view what);
/// For a failure in cuBLAS or cuDNN.
Error library_error(const std::string& cause);

/// Makes a context current for a while. It is fit for destructors: if the driver has gone, as after
/// a fork or at exit, the calls that follow say so.
class Current {
 public:
  explicit Current(CUcontext context) : pushed_(cuCtxPushCurrent(context) == CUDA_SUCCESS) {}
  ~Current() {
    CUcontext popped = nullptr;
    if (pushed_) cuCtxPopCurrent(&popped);
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;

 private:
  bool pushed_;
};

/// The handle will be destroyed in the context that is current now, and a failure ignored.
template <class T, class Destroy>
std::shared_ptr<T> own(T* handle, Destroy destroy) {
  CUcontext context = nullptr;
  cuCtxGetCurrent(&context);
  return {handle, [=](T* owned) {
            const Current current(context);
            destroy(owned);
          }};
}

using Stream = std::shared_ptr<CUstream_st>;
using Event = std::shared_ptr<CUevent_st>;

/// One that neither waits for the default stream nor holds it up.
Stream new_stream();
Event new_event(CUevent_flags flags);

/// Between any two kinds of memory.
void start_copy(void* target, const void* source, size_t bytes, CUstream stream);

}  // namespace om2::cuda
