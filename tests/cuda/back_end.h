// The back end under test: the one that $OM2_CUDA_LIBRARY names, or else the emulator.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "device/device.h"

namespace om2 {

const BackEnd& back_end();
inline Device& device() { return back_end().open(0); }
bool is_emulated();

/// A function of the back end's library or of one that it needs, such as the driver; or null.
void* back_end_function(const char* name);

/// Of sample_kernels.cu: "ptx", or "cubin" for sm_90.
std::string sample_image(const std::string& form);

/// Memory on the device.
class Buffer {
 public:
  explicit Buffer(int64_t bytes) : bytes_(bytes), memory_(device().allocate(bytes)) {}
  template <class T>
  explicit Buffer(const std::vector<T>& values) : Buffer(values.size() * sizeof(T)) {
    device().copy(get(), values.data(), bytes_);
  }

  std::byte* get() const { return memory_.get(); }

  template <class T>
  std::vector<T> read() const {
    std::vector<T> values(bytes_ / sizeof(T));
    device().copy(values.data(), get(), bytes_);
    return values;
  }

 private:
  struct Free {
    void operator()(std::byte* memory) const { device().free(memory); }
  };

  int64_t bytes_;
  std::unique_ptr<std::byte, Free> memory_;
};

}  // namespace om2
