#include "cuda/queue.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>
#include <vector>

#include "base/error.h"
#include "cuda/products.h"

namespace om2::cuda {
namespace {

constexpr size_t kMostArgumentWords = 512;

struct Recording final : DeviceRecording {
  std::vector<std::shared_ptr<const Plan>> plans;
  std::shared_ptr<CUgraphExec_st> graph;
};

/// In the host's memory, where kernels reach it at the same address.
std::shared_ptr<om2_i64> new_failure_word() {
  void* word = nullptr;
  OM2_CHECKED(cuMemHostAlloc, &word, sizeof(om2_i64), CU_MEMHOSTALLOC_DEVICEMAP);
  return own(new (word) om2_i64(0), cuMemFreeHost);
}

/// The graph of what `work` puts on the stream.
template <class Work>
std::shared_ptr<CUgraph_st> capture(CUstream stream, const Work& work) {
  // The other modes forbid calls that threads, this one too, have every right to make.
  OM2_CHECKED(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  CUgraph graph = nullptr;
  try {
    work();
  } catch (...) {
    if (cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS) cuGraphDestroy(graph);
    throw;
  }
  OM2_CHECKED(cuStreamEndCapture, stream, &graph);
  return own(graph, cuGraphDestroy);
}

class Queue final : public DeviceQueue {
 public:
  Queue(CUcontext context, Libraries& libraries, MemoryPool& memory)
      : context_(context), products_(libraries, memory) {}

  ~Queue() override {
    const Current current(context_);
    if (busy_) cuStreamSynchronize(stream_);
  }

  void begin(void* stream) override {
    wait();
    const Current current(context_);
    failure_word().store(0);
    stream_ = stream != nullptr ? static_cast<CUstream>(stream) : own_stream_.get();
    busy_ = true;
    // Asking is cheaper than an event, and the default stream is mostly idle.
    if (stream == nullptr && cuStreamQuery(CU_STREAM_LEGACY) != CUDA_SUCCESS) {
      OM2_CHECKED(cuEventRecord, earlier_work_.get(), CU_STREAM_LEGACY);
      OM2_CHECKED(cuStreamWaitEvent, stream_, earlier_work_.get(), 0);
    }
  }

  void copy(void* target, const void* source, size_t bytes) override {
    const Current current(context_);
    start_copy(target, source, bytes, working_stream());
  }

  void launch(const DeviceLaunch& launch) override {
    const Current current(context_);
    launch_on(working_stream(), launch);
  }

  std::unique_ptr<DeviceRecording> record(std::span<const DeviceLaunch> launches) override try {
    const Current current(context_);
    if (!capture_stream_) capture_stream_ = new_stream();
    auto recording = std::make_unique<Recording>();
    const auto graph = capture(capture_stream_.get(), [&] {
      for (const DeviceLaunch& launch : launches) {
        if (auto plan = launch_on(capture_stream_.get(), launch)) recording->plans.push_back(plan);
      }
    });
    CUgraphExec executable = nullptr;
    OM2_CHECKED(cuGraphInstantiateWithFlags, &executable, graph.get(), 0);
    recording->graph = own(executable, cuGraphExecDestroy);
    return recording;
  } catch (const Error&) {
    return nullptr;  // Whatever is wrong with more than the capture, launch() will report.
  }

  void replay(const DeviceRecording& recording) override {
    const Current current(context_);
    OM2_CHECKED(cuGraphLaunch, static_cast<const Recording&>(recording).graph.get(),
                working_stream());
  }

  double time(const DeviceLaunch& launch) override {
    const Current current(context_);
    OM2_CHECKED(cuEventRecord, start_.get(), working_stream());
    launch_on(stream_, launch);
    OM2_CHECKED(cuEventRecord, end_.get(), stream_);
    wait();
    float milliseconds = 0;
    OM2_CHECKED(cuEventElapsedTime, &milliseconds, start_.get(), end_.get());
    return milliseconds / 1e3;
  }

  void wait() override {
    if (!std::exchange(busy_, false)) return;
    const Current current(context_);
    OM2_CHECKED(cuStreamSynchronize, stream_);
    products_.tidy();
  }

  std::optional<KernelFailure> failure() const override {
    const om2_i64 word = failure_word().load();
    if (word == 0) return std::nullopt;
    return KernelFailure{static_cast<uint32_t>(word >> 8), static_cast<int32_t>(word & 255)};
  }

 private:
  std::atomic_ref<om2_i64> failure_word() const { return std::atomic_ref(*failure_); }

  CUstream working_stream() {
    busy_ = true;
    return stream_;
  }

  /// Gives the plan of a product.
  std::shared_ptr<const Plan> launch_on(CUstream stream, const DeviceLaunch& launch) {
    const auto& kernel = static_cast<const Kernel&>(*launch.kernel);
    if (kernel.kind() != Kernel::Kind::kCompiled) {
      return products_.launch(kernel.kind(), launch, stream);
    }
    require_invariant(launch.scalars.size() >= 2, "a task has no grid");
    require_invariant(launch.operands.size() + launch.scalars.size() <= kMostArgumentWords,
                      "a task has too many arguments");
    arguments_.call = {failure_.get(), launch.task};
    int64_t* word = arguments_.words.data();
    for (void* operand : launch.operands) *word++ = reinterpret_cast<int64_t>(operand);
    std::ranges::copy(launch.scalars.subspan(2), word);
    kernel.launch({launch.scalars[0], launch.scalars[1]}, &arguments_, stream);
    return nullptr;
  }

  CUcontext context_;
  Stream own_stream_ = new_stream();
  Stream capture_stream_;
  CUstream stream_ = own_stream_.get();  // Unless busy_, a caller's may have been destroyed.
  bool busy_ = false;
  Event earlier_work_ = new_event(CU_EVENT_DISABLE_TIMING);
  Event start_ = new_event(CU_EVENT_DEFAULT);
  Event end_ = new_event(CU_EVENT_DEFAULT);
  std::shared_ptr<om2_i64> failure_ = new_failure_word();
  Products products_;
  /// The driver takes as much of this as the kernel declares, padding included.
  struct {
    om2_cuda_call call;
    std::array<int64_t, kMostArgumentWords> words;
  } arguments_{};
};

}  // namespace

std::unique_ptr<DeviceQueue> make_queue(CUcontext context, Libraries& libraries,
                                        MemoryPool& memory) {
  return std::make_unique<Queue>(context, libraries, memory);
}

}  // namespace om2::cuda
