#include "cuda/module.h"

#include <fmt/core.h>

#include <utility>

#include "base/error.h"

namespace om2::cuda {
namespace {

class Module final : public DeviceModule {
 public:
  Module(CUcontext context, const void* image) : context_(context), module_(load_image(image)) {}

  std::shared_ptr<const DeviceKernel> kernel(const std::string& id) const override {
    const Current current(context_);
    return std::make_shared<Kernel>(module_, "om2_kernel_" + id);
  }

 private:
  CUcontext context_;
  std::shared_ptr<CUmod_st> module_;
};

/// A cubin runs on the later devices of its own major version.
std::span<const std::byte> best_image(const ModuleImages& images, int architecture) {
  ModuleImages::Binary best{0, images.portable};
  for (const ModuleImages::Binary& binary : images.binaries) {
    if (binary.architecture / 10 == architecture / 10 && binary.architecture <= architecture &&
        binary.architecture > best.architecture) {
      best = binary;
    }
  }
  return best.image;
}

}  // namespace

Kernel::Kernel(std::shared_ptr<CUmod_st> module, const std::string& name)
    : module_(std::move(module)) {
  OM2_CHECKED(cuModuleGetFunction, &function_, module_.get(), name.c_str());
}

void Kernel::launch(om2_cuda_grid grid, const void* parameter, CUstream stream) const {
  if (grid.blocks == 0) return;
  require_invariant(grid.blocks > 0 && grid.blocks <= INT32_MAX, "a grid is out of range");
  void* parameters[] = {const_cast<void*>(parameter)};
  OM2_CHECKED(cuLaunchKernel, function_, grid.blocks, 1, 1, grid.threads, 1, 1, 0, stream,
              parameters, nullptr);
}

std::shared_ptr<CUmod_st> load_image(const void* image) {
  CUmodule module = nullptr;
  OM2_CHECKED(cuModuleLoadData, &module, image);
  return own(module, cuModuleUnload);
}

std::shared_ptr<const DeviceModule> load_module(CUcontext context, int architecture,
                                                const ModuleImages& images) {
  const std::span<const std::byte> image = best_image(images, architecture);
  if (image.empty()) {
    throw Error(Fault::kTarget, fmt::format("it has no code for a GPU of sm_{}", architecture),
                fmt::format("compile the model with --target cuda-sm{}", architecture));
  }
  // The copy is aligned and ends in a zero.
  const std::string copy(reinterpret_cast<const char*>(image.data()), image.size());
  return std::make_shared<Module>(context, copy.c_str());
}

}  // namespace om2::cuda
