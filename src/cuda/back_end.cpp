// libom2_cuda.so: device.h on NVIDIA's driver, cuBLASLt and cuDNN.
#include <fmt/core.h>

#include <array>
#include <map>
#include <mutex>

#include "base/error.h"
#include "cuda/module.h"
#include "cuda/queue.h"

namespace om2::cuda {
namespace {

constexpr int kOldestArchitecture = 80;

std::string product_of(CUdevice device) {
  std::array<char, 256> name{};
  OM2_CHECKED(cuDeviceGetName, name.data(), name.size() - 1, device);
  return name.data();
}

int architecture_of(CUdevice device) {
  int major = 0;
  int minor = 0;
  OM2_CHECKED(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  OM2_CHECKED(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  return major * 10 + minor;
}

class Gpu final : public Device {
 public:
  Gpu(int index, CUdevice device, CUcontext context)
      : index_(index),
        name_(fmt::format("cuda:{}", index)),
        product_(product_of(device)),
        architecture_(architecture_of(device)),
        context_(context),
        memory_(device) {}

  const std::string& name() const override { return name_; }
  const std::string& product() const override { return product_; }

  std::byte* allocate(int64_t bytes) override {
    const Current current(context_);
    return memory_.allocate(bytes);
  }

  void free(std::byte* memory) noexcept override {
    const Current current(context_);
    memory_.free(memory);
  }

  void trim() noexcept override {
    const Current current(context_);
    memory_.trim();
  }

  Place place_of(const void* address) const override {
    if (address == nullptr) return Place::kHost;
    const Current current(context_);
    unsigned type = 0;  // Stays so for memory that the driver does not know.
    unsigned managed = 0;
    int owner = 0;
    std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    std::array<void*, 3> values{&type, &managed, &owner};
    OM2_CHECKED(cuPointerGetAttributes, names.size(), names.data(), values.data(),
                reinterpret_cast<CUdeviceptr>(address));
    if (managed != 0) return Place::kHere;
    if (type != CU_MEMORYTYPE_DEVICE) return Place::kHost;
    return owner == index_ ? Place::kHere : Place::kOtherDevice;
  }

  void copy(void* target, const void* source, size_t bytes) override {
    const Current current(context_);
    start_copy(target, source, bytes, CU_STREAM_LEGACY);
    OM2_CHECKED(cuStreamSynchronize, CU_STREAM_LEGACY);
  }

  std::shared_ptr<const DeviceModule> load(const ModuleImages& images) override {
    const Current current(context_);
    return load_module(context_, architecture_, images);
  }

  std::shared_ptr<const DeviceKernel> built_in_kernel(std::string_view id) override {
    if (id == OM2_CUDA_MATMUL) return matmul_;
    return id == OM2_CUDA_CONVOLUTION ? convolution_ : nullptr;
  }

  std::unique_ptr<DeviceQueue> new_queue() override {
    const Current current(context_);
    return make_queue(context_, libraries_, memory_);
  }

 private:
  int index_;
  std::string name_;
  std::string product_;
  int architecture_;
  CUcontext context_;
  MemoryPool memory_;
  Libraries libraries_;
  std::shared_ptr<Kernel> matmul_ = std::make_shared<Kernel>(Kernel::Kind::kMatmul);
  std::shared_ptr<Kernel> convolution_ = std::make_shared<Kernel>(Kernel::Kind::kConvolution);
};

void start_driver() {
  OM2_CHECKED(cuInit, 0);
  int version = 0;
  OM2_CHECKED(cuDriverGetVersion, &version);
  if (version / 1000 < CUDA_VERSION / 1000) {
    throw Error(Fault::kTarget,
                fmt::format("the NVIDIA driver supports CUDA {}, and om2 was built with CUDA {}",
                            version / 1000, CUDA_VERSION / 1000),
                "update the driver, or build om2 with an older toolkit");
  }
}

CUdevice usable_device(int index) {
  int count = 0;
  OM2_CHECKED(cuDeviceGetCount, &count);
  if (index < 0 || index >= count) {
    throw Error(Fault::kTarget,
                fmt::format("there is no device cuda:{}: this machine has {} GPU{}", index, count,
                            count == 1 ? "" : "s"),
                "choose one that nvidia-smi shows and CUDA_VISIBLE_DEVICES does not hide");
  }
  CUdevice device = 0;
  OM2_CHECKED(cuDeviceGet, &device, index);
  if (const int architecture = architecture_of(device); architecture < kOldestArchitecture) {
    throw Error(Fault::kTarget,
                fmt::format("cuda:{} ({}) has compute capability {}.{}, and om2 needs 8.0", index,
                            product_of(device), architecture / 10, architecture % 10),
                "use a newer GPU, or the CPU");
  }
  return device;
}

Device& open(int index) {
  // Never destroyed, since models may be unloaded while the process ends.
  static auto& gpus = *new std::map<int, Gpu>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (const auto known = gpus.find(index); known != gpus.end()) return known->second;

  start_driver();
  const CUdevice device = usable_device(index);
  CUcontext context = nullptr;  // The one that CUDA's runtime, and so PyTorch, uses too.
  OM2_CHECKED(cuDevicePrimaryCtxRetain, &context, device);
  const Current current(context);
  return gpus.try_emplace(index, index, device, context).first->second;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const BackEnd* om2_back_end() {
  static constexpr BackEnd kBackEnd{OM2_VERSION, open};
  return &kBackEnd;
}

}  // namespace om2::cuda
