#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "om2/kernel_abi.h"
#include "runtime/memory.h"
#include "runtime/worker.h"

namespace om2::runtime {

/// Workers for teams to hire. Each starts its thread when it is first hired.
class ThreadPool {
 public:
  /// `cpus` counts the calling thread.
  explicit ThreadPool(int cpus) : cpus_(cpus), workers_(cpus - 1) {}

  /// The process's own. The child of a fork gets a new one.
  static ThreadPool& global();

  int cpus() const { return cpus_; }

 private:
  friend class Team;

  const int cpus_;
  std::vector<Worker> workers_;
  alignas(kFalseSharingBytes) std::atomic<int> busy_teams_ = 0;
};

/// One calling thread and the workers that help it through a run. Teams divide the pool evenly and
/// make do with the workers that are free, so none ever waits for another.
class Team {
 public:
  /// Lets a team work for as long as it lives, on at most `threads` threads; 0 means all.
  class Shift {
   public:
    Shift(Team& team, ThreadPool& pool, int threads);
    ~Shift();
    Shift(const Shift&) = delete;
    Shift& operator=(const Shift&) = delete;

   private:
    Team& team_;
  };

  int threads() const { return threads_; }

  /// As om2_kernel_call::parallel. Throws Fault::kMemory before it calls anything.
  void parallel(int64_t blocks, int64_t block_cycles, int64_t scratch_bytes,
                om2_block_function function, const void* context);

 private:
  /// Blocks are claimed in grains: runs of them that are long enough to be worth a claim.
  struct alignas(uint64_t) Grains {
    uint32_t begin, end;
  };

  struct Member {
    alignas(kFalseSharingBytes) std::atomic<Grains> share;
    Memory scratch;
  };

  struct Job {
    om2_block_function function;
    const void* context;
    int64_t blocks, blocks_per_grain;
    int members;
  };

  /// Hires or dismisses workers, and returns how many threads are at hand, `wanted` at most.
  int muster(int wanted);
  void dismiss_down_to(size_t helpers);
  void work(int member);

  alignas(kFalseSharingBytes) Job job_{};
  std::vector<Member> members_;  // The caller, then the helpers.

  alignas(kFalseSharingBytes) ThreadPool* pool_ = nullptr;
  int threads_ = 1;
  bool busy_ = false;  // Counted in the pool's busy_teams_.
  std::vector<Worker*> helpers_;
};

}  // namespace om2::runtime
