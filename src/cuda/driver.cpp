#include "cuda/driver.h"

#include <fmt/core.h>

namespace om2::cuda {
namespace {

const char* remedy_for(CUresult status) {
  switch (status) {
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_STUB_LIBRARY:
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
      return "check that nvidia-smi shows a GPU and that CUDA_VISIBLE_DEVICES does not hide it";
    case CUDA_ERROR_NOT_INITIALIZED:
      return "CUDA does not survive a fork: start the process anew, or fork before using the GPU";
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      return "compile the model for this GPU, with an nvcc that is no newer than the driver";
    default:
      return "check any stream and device memory that you passed; after a fault on the GPU, the "
             "process must be restarted";
  }
}

}  // namespace

void check(CUresult status, const char* call) {
  if (status == CUDA_SUCCESS) return;
  if (status == CUDA_ERROR_OUT_OF_MEMORY) throw_device_full(call);
  const char* why = nullptr;
  cuGetErrorString(status, &why);
  throw Error(Fault::kTarget,
              fmt::format("CUDA's {} failed with error {}: {}", call, static_cast<int>(status),
                          why != nullptr ? why : "unknown"),
              remedy_for(status));
}

void throw_device_full(std::string_view what) {
  throw Error(Fault::kMemory, fmt::format("out of device memory for {}", what),
              "use smaller inputs or a 16-bit precision, or free some of the GPU's memory");
}

Error library_error(const std::string& cause) {
  return {Fault::kTarget, cause,
          "check that the GPU has free memory, and that cuBLAS and cuDNN are installed whole "
          "and suit the driver"};
}

Stream new_stream() {
  CUstream stream = nullptr;
  OM2_CHECKED(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return own(stream, cuStreamDestroy);
}

Event new_event(CUevent_flags flags) {
  CUevent event = nullptr;
  OM2_CHECKED(cuEventCreate, &event, flags);
  return own(event, cuEventDestroy);
}

void start_copy(void* target, const void* source, size_t bytes, CUstream stream) {
  if (bytes == 0) return;
  OM2_CHECKED(cuMemcpyAsync, reinterpret_cast<CUdeviceptr>(target),
              reinterpret_cast<CUdeviceptr>(source), bytes, stream);
}

}  // namespace om2::cuda
