#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "runtime/memory.h"

namespace om2::runtime {

/// Memory that a workspace needs only while it runs. Between runs, a large block may be taken over
/// by another workspace that needs about as much, so that models which run in turn need one block
/// between them. A block goes with the workspace that used it last.
class RunArena {
 public:
  RunArena();
  ~RunArena();
  RunArena(const RunArena&) = delete;
  RunArena& operator=(const RunArena&) = delete;

  /// As Memory::reserve.
  std::byte* reserve(int64_t bytes) {
    if (bytes > usable_ || bytes < 0) obtain(bytes);
    return memory_.data();
  }

  void end_run() {
    if (usable_ < kSmallestPassedOn) return;
    usable_ = -1;
    idle_.store(true, std::memory_order_release);
  }

 private:
  static constexpr int64_t kSmallestPassedOn = int64_t{1} << 20;

  void obtain(int64_t bytes);
  bool take_idle_block(int64_t least, int64_t most);

  Memory memory_;
  int64_t usable_ = -1;  // The size of memory_ while it is surely ours.
  int64_t most_needed_ = 0;
  std::atomic<bool> idle_ = false;  // Whoever turns this off may touch memory_.
};

}  // namespace om2::runtime
