#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

namespace om2::runtime {

/// Data that different threads write is this far apart: CPUs fetch cache lines in pairs.
constexpr int kFalseSharingBytes = 128;

/// A thread that does one job at a time for whoever has hired it. Between jobs it spins briefly,
/// then sleeps.
class Worker {
 public:
  using Job = void (*)(void* context, int member);

  Worker() = default;
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Starts the thread if need be. False if the worker is taken or there can be no more threads.
  bool hire();
  void dismiss() { hired_.store(false, std::memory_order_release); }

  /// Offers a job, which the worker may or may not get round to before recall().
  void offer(Job job, void* context, int member);

  /// Takes the offer back or, if the job has begun, waits for its end. So a worker that is asleep
  /// or has lost its CPU delays nobody.
  void recall();

 private:
  enum State : uint32_t { kIdle, kAsleep, kOffered, kWorking, kAwaited, kStopping };

  void serve();
  bool change(State from, State to);

  alignas(kFalseSharingBytes) std::atomic<uint32_t> state_ = kIdle;
  Job job_ = nullptr;
  void* context_ = nullptr;
  int member_ = 0;

  alignas(kFalseSharingBytes) std::atomic<bool> hired_ = false;
  std::thread thread_;
};

}  // namespace om2::runtime
