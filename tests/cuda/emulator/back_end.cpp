// A back end with two devices that are really the CPU. It is as unforgiving as device.h allows.
#include <fmt/core.h>

#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "device/device.h"
#include "grid.h"
#include "loader/library.h"
#include "memory.h"
#include "products.h"

namespace om2::emulator {
namespace {

std::atomic<int64_t> replays;

struct Kernel;

/// A launch that owns its lists. The operands are the host's addresses.
struct Launch {
  const Kernel* kernel;
  om2_cuda_call call;
  std::vector<void*> operands;
  std::vector<int64_t> scalars;

  template <class Task>
  Task task() const {
    require_invariant(scalars.size() * sizeof(int64_t) >= sizeof(Task), "a task lacks scalars");
    Task task;
    std::memcpy(&task, scalars.data(), sizeof(Task));
    return task;
  }
};

struct Kernel final : DeviceKernel {
  Kernel(const Memory* home, std::function<void(const Launch&)> run)
      : home(home), run(std::move(run)) {}
  const void* address() const override { return this; }

  const Memory* home;  // Tells the devices apart.
  std::function<void(const Launch&)> run;
};

class Module final : public DeviceModule, public std::enable_shared_from_this<Module> {
 public:
  Module(const Memory* home, std::span<const std::byte> image) : home_(home), library_(image) {}

  std::shared_ptr<const DeviceKernel> kernel(const std::string& id) const override {
    auto* state = library_.function<ModuleState*>("om2_emulated_state");
    void* code = library_.function<void*>("om2_kernel_" + id);
    return std::make_shared<Kernel>(home_, [=, held = shared_from_this()](const Launch& launch) {
      const auto grid = launch.task<om2_cuda_grid>();
      std::vector<int64_t> words{std::bit_cast<int64_t>(launch.call.failure), launch.call.task};
      for (void* operand : launch.operands) words.push_back(std::bit_cast<int64_t>(operand));
      words.insert(words.end(), launch.scalars.begin() + 2, launch.scalars.end());
      run_grid(*state, code, grid, words);
    });
  }

 private:
  const Memory* home_;
  Library library_;
};

struct Recording final : DeviceRecording {
  std::vector<Launch> launches;
};

/// Does nothing until it is waited for.
class Queue final : public DeviceQueue {
 public:
  explicit Queue(const Memory& memory) : memory_(memory) {}

  void begin(void* /*stream*/) override {
    require_invariant(pending_.empty(), "a run begins before the last one has been waited for");
    failure_ = 0;
  }
  void copy(void* target, const void* source, size_t bytes) override {
    pending_.emplace_back([=, this] { memory_.copy(target, source, bytes); });
  }
  void launch(const DeviceLaunch& launch) override {
    pending_.emplace_back([kept = keep(launch)] { kept.kernel->run(kept); });
  }
  std::unique_ptr<DeviceRecording> record(std::span<const DeviceLaunch> launches) override {
    auto recording = std::make_unique<Recording>();
    for (const DeviceLaunch& launch : launches) recording->launches.push_back(keep(launch));
    return recording;
  }
  void replay(const DeviceRecording& recording) override {
    ++replays;
    for (const Launch& launch : static_cast<const Recording&>(recording).launches) {
      require_invariant(launch.call.failure == &failure_, "a recording is another queue's");
      pending_.emplace_back([launch] { launch.kernel->run(launch); });
    }
  }
  double time(const DeviceLaunch& timed) override {
    wait();
    const auto start = std::chrono::steady_clock::now();
    launch(timed);
    wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  void wait() override {
    for (const auto& work : std::exchange(pending_, {})) work();
  }
  std::optional<KernelFailure> failure() const override {
    if (failure_ == 0) return std::nullopt;
    return KernelFailure{static_cast<uint32_t>(failure_ / 256),
                         static_cast<int32_t>(failure_ % 256)};
  }

 private:
  Launch keep(const DeviceLaunch& launch) {
    Launch kept{.kernel = static_cast<const Kernel*>(launch.kernel),
                .call = {&failure_, launch.task},
                .scalars = {launch.scalars.begin(), launch.scalars.end()}};
    require_invariant(kept.kernel->home == &memory_, "a kernel is another device's");
    for (void* operand : launch.operands) kept.operands.push_back(memory_.flip(operand));
    return kept;
  }

  const Memory& memory_;
  std::vector<std::function<void()>> pending_;
  int64_t failure_ = 0;
};

class EmulatedDevice final : public Device {
 public:
  explicit EmulatedDevice(int index) : name_(fmt::format("cuda:{}", index)), memory_(index) {}

  const std::string& name() const override { return name_; }
  const std::string& product() const override { return product_; }
  std::byte* allocate(int64_t bytes) override { return memory_.allocate(bytes); }
  void free(std::byte* memory) noexcept override { memory_.free(memory); }
  void trim() noexcept override { memory_.trim(); }
  Place place_of(const void* address) const override { return memory_.place_of(address); }
  void copy(void* target, const void* source, size_t bytes) override {
    memory_.copy(target, source, bytes);
  }
  std::shared_ptr<const DeviceModule> load(const ModuleImages& images) override {
    return std::make_shared<Module>(
        &memory_, images.binaries.empty() ? images.portable : images.binaries.front().image);
  }
  std::shared_ptr<const DeviceKernel> built_in_kernel(std::string_view id) override {
    if (id == OM2_CUDA_MATMUL) return matmul_;
    return id == OM2_CUDA_CONVOLUTION ? convolution_ : nullptr;
  }
  std::unique_ptr<DeviceQueue> new_queue() override { return std::make_unique<Queue>(memory_); }

  int64_t bytes_in_use() const { return memory_.bytes_in_use(); }

 private:
  template <class Task>
  std::shared_ptr<Kernel> built_in(void (*compute)(const Task&, std::span<void* const>)) const {
    return std::make_shared<Kernel>(
        &memory_, [=](const Launch& launch) { compute(launch.task<Task>(), launch.operands); });
  }

  std::string name_;
  std::string product_ = "om2 CUDA emulator";
  Memory memory_;
  std::shared_ptr<Kernel> matmul_ = built_in(matmul);
  std::shared_ptr<Kernel> convolution_ = built_in(convolution);
};

// Never destroyed, since models may be unloaded while the process ends.
const std::array kDevices{new EmulatedDevice(0), new EmulatedDevice(1)};

Device& open(int index) {
  if (index < 0 || index >= std::ssize(kDevices)) {
    throw Error(Fault::kTarget,
                fmt::format("there is no device cuda:{}: this machine has 2 GPUs", index),
                "choose one from cuda:0 to cuda:1");
  }
  return *kDevices[index];
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const BackEnd* om2_back_end() {
  static constexpr BackEnd kBackEnd{OM2_VERSION, open};
  return &kBackEnd;
}

int64_t om2_emulated_bytes_in_use() {
  return kDevices[0]->bytes_in_use() + kDevices[1]->bytes_in_use();
}

int64_t om2_emulated_replays() { return replays; }
}
#pragma GCC visibility pop

}  // namespace om2::emulator
