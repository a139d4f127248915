// What the runtime needs of an accelerator. A back end is a shared library that is built together
// with the runtime, implements these classes and exports kBackEndEntry. Failures are om2::Error:
// Fault::kMemory for a full device, which leaves it usable, and Fault::kTarget for the rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace om2 {

/// Keeps its code loaded.
class DeviceKernel {
 public:
  virtual ~DeviceKernel() = default;
  /// For statistics.
  virtual const void* address() const = 0;
};

class DeviceModule {
 public:
  virtual ~DeviceModule() = default;
  virtual std::shared_ptr<const DeviceKernel> kernel(const std::string& id) const = 0;
};

/// The forms of one module's code. They need last only while it is being loaded.
struct ModuleImages {
  struct Binary {
    int architecture;  // 90 for compute capability 9.0.
    std::span<const std::byte> image;
  };
  std::span<const Binary> binaries;
  std::span<const std::byte> portable;  // PTX, for a device that no binary suits.
};

/// A task, with operands and scalars as om2/cuda_abi.h has them.
struct DeviceLaunch {
  const DeviceKernel* kernel;
  uint32_t task;
  std::span<void* const> operands;
  std::span<const int64_t> scalars;
};

/// Launches, ready to be repeated at the cost of one. It must not outlive its queue or kernels.
class DeviceRecording {
 public:
  virtual ~DeviceRecording() = default;
};

struct KernelFailure {
  uint32_t task;
  int32_t reason;  // OM2_KERNEL_*.
};

/// Work that the device does in order. It serves one thread at a time, which may change.
class DeviceQueue {
 public:
  virtual ~DeviceQueue() = default;

  /// Starts a run, and forgets any failure. Work goes to the caller's `stream` or, if that is null,
  /// to the queue's own, after what the device's default stream holds now.
  virtual void begin(void* stream) = 0;
  /// Between any two of the host's and this device's memory, which do not overlap. The host's may
  /// be in use until wait() returns.
  virtual void copy(void* target, const void* source, size_t bytes) = 0;
  virtual void launch(const DeviceLaunch& launch) = 0;
  /// Runs nothing. Each launch has been made before, by launch(). Null if they cannot be recorded.
  virtual std::unique_ptr<DeviceRecording> record(std::span<const DeviceLaunch> launches) = 0;
  virtual void replay(const DeviceRecording& recording) = 0;
  /// Launches and waits. Gives the seconds that the device took.
  virtual double time(const DeviceLaunch& launch) = 0;
  /// Until all the work is done.
  virtual void wait() = 0;
  /// The first of this run, among the kernels that have finished. Does not wait.
  virtual std::optional<KernelFailure> failure() const = 0;
};

/// Lasts as long as the process. Any thread may use it.
class Device {
 public:
  enum class Place : uint8_t { kHost, kHere, kOtherDevice };

  virtual ~Device() = default;

  /// "cuda:0"
  virtual const std::string& name() const = 0;
  /// "NVIDIA H100 80GB HBM3"
  virtual const std::string& product() const = 0;

  /// Aligned to 256 bytes, and usable by any queue at once. Costs microseconds.
  virtual std::byte* allocate(int64_t bytes) = 0;
  /// No queue may have unfinished work on it. The device may keep it for allocate() until trim(),
  /// or until nothing is allocated any more.
  virtual void free(std::byte* memory) noexcept = 0;
  virtual void trim() noexcept = 0;
  virtual Place place_of(const void* address) const = 0;
  /// As DeviceQueue::copy, but after the default stream's work, and done when it returns.
  virtual void copy(void* target, const void* source, size_t bytes) = 0;

  virtual std::shared_ptr<const DeviceModule> load(const ModuleImages& images) = 0;
  /// One that om2/cuda_abi.h names; null for any other id.
  virtual std::shared_ptr<const DeviceKernel> built_in_kernel(std::string_view id) = 0;
  virtual std::unique_ptr<DeviceQueue> new_queue() = 0;
};

struct BackEnd {
  const char* version;  // OM2_VERSION. The rest may be used only if it is the runtime's.
  /// The same object for the same index. Throws if there is no driver or no such device.
  Device& (*open)(int index);
};

/// extern "C" const BackEnd* om2_back_end();
constexpr const char* kBackEndEntry = "om2_back_end";

}  // namespace om2
