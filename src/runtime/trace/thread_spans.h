#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <thread>
#include <vector>

#include "om2/kernel_abi.h"
#include "om2/trace.h"
#include "runtime/thread_pool.h"

namespace om2::runtime {

/// The clock of om2_task_record.
int64_t now_ns();

/// Notes when each thread of a team works, and on how many blocks.
class ThreadSpans {
 public:
  /// Forgets the spans, but not the numbers of the helpers.
  void begin_run(int threads);

  /// As Team::parallel.
  void parallel(Team& team, int64_t blocks, int64_t block_cycles, int64_t scratch_bytes,
                om2_block_function function, const void* context);

  std::span<const om2_thread_span> all() const { return spans_; }

 private:
  /// Written by one thread during a step.
  struct alignas(kFalseSharingBytes) Lane {
    std::atomic<std::thread::id> owner;
    om2_thread_span span{};
  };

  Lane& lane_of_this_thread();
  int64_t number_of(std::thread::id thread);

  std::vector<Lane> lanes_;
  std::vector<std::thread::id> helpers_;
  std::vector<om2_thread_span> spans_;
};

}  // namespace om2::runtime
