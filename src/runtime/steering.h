#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "runtime/thread_pool.h"

namespace om2::runtime {

/// A stream's hold on the run that it has started.
struct Steering {
  int priority = 0;
  std::atomic<bool> cancelled = false;
};

/// Where a run can be stopped or held back: before each task, and in each round of a loop.
class Checkpoint {
 public:
  Checkpoint() = default;
  /// Either may be null. `cancel` is om2_run_options::cancel.
  Checkpoint(const int32_t* cancel, const Steering* steering)
      : cancel_(cancel), steering_(steering) {}

  /// Throws Fault::kCancelled. A stream's run also pauses, for a bounded time, while runs of a
  /// higher priority want every CPU.
  void pass(Team& team) {
    if (cancel_ != nullptr || steering_ != nullptr) obey(team);
  }

 private:
  void obey(Team& team);
  void give_way(Team& team);
  bool cancelled() const;

  const int32_t* cancel_ = nullptr;
  const Steering* steering_ = nullptr;
  std::chrono::steady_clock::time_point turn_ends_;
};

}  // namespace om2::runtime
