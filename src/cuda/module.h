#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "cuda/driver.h"
#include "device/device.h"
#include "om2/cuda_abi.h"

namespace om2::cuda {

/// Every DeviceKernel of this back end is one.
class Kernel final : public DeviceKernel {
 public:
  enum class Kind : uint8_t { kCompiled, kMatmul, kConvolution };

  explicit Kernel(Kind kind) : kind_(kind) {}
  Kernel(std::shared_ptr<CUmod_st> module, const std::string& name);

  const void* address() const override { return this; }
  Kind kind() const { return kind_; }

  /// For a compiled kernel, which has one parameter.
  void launch(om2_cuda_grid grid, const void* parameter, CUstream stream) const;

 private:
  Kind kind_ = Kind::kCompiled;
  std::shared_ptr<CUmod_st> module_;
  CUfunction function_ = nullptr;
};

/// `image` is a cubin, a fat binary, or PTX that ends in a zero.
std::shared_ptr<CUmod_st> load_image(const void* image);

/// `architecture` is the device's: 90 for compute capability 9.0.
std::shared_ptr<const DeviceModule> load_module(CUcontext context, int architecture,
                                                const ModuleImages& images);

}  // namespace om2::cuda
