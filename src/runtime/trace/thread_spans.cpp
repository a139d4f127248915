#include "runtime/trace/thread_spans.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace om2::runtime {

int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void ThreadSpans::begin_run(int threads) {
  if (std::ssize(lanes_) < threads) lanes_ = std::vector<Lane>(threads);
  spans_.clear();
}

void ThreadSpans::parallel(Team& team, int64_t blocks, int64_t block_cycles, int64_t scratch_bytes,
                           om2_block_function function, const void* context) {
  struct Step {
    ThreadSpans* self;
    om2_block_function function;
    const void* context;
  };
  const om2_block_function timed = [](const void* own, int64_t begin, int64_t end, void* scratch) {
    const Step& step = *static_cast<const Step*>(own);
    om2_thread_span& span = step.self->lane_of_this_thread().span;
    if (span.blocks == 0) span.start_ns = now_ns();
    step.function(step.context, begin, end, scratch);
    span.blocks += end - begin;
    span.end_ns = now_ns();
  };
  const Step step{this, function, context};
  team.parallel(blocks, block_cycles, scratch_bytes, timed, &step);
  for (Lane& lane : lanes_) {
    const std::thread::id owner = lane.owner.load(std::memory_order_relaxed);
    if (owner == std::thread::id()) break;
    lane.owner.store({}, std::memory_order_relaxed);
    om2_thread_span span = std::exchange(lane.span, {});
    span.thread = number_of(owner);
    spans_.push_back(span);
  }
}

ThreadSpans::Lane& ThreadSpans::lane_of_this_thread() {
  const std::thread::id self = std::this_thread::get_id();
  // There is a lane for each thread that the team may have.
  for (Lane* lane = lanes_.data();; ++lane) {
    std::thread::id owner = lane->owner.load(std::memory_order_relaxed);
    if (owner == self) return *lane;
    if (owner == std::thread::id() && lane->owner.compare_exchange_strong(owner, self))
      return *lane;
  }
}

int64_t ThreadSpans::number_of(std::thread::id thread) {
  if (thread == std::this_thread::get_id()) return 0;
  const int64_t number = std::ranges::find(helpers_, thread) - helpers_.begin() + 1;
  if (number > std::ssize(helpers_)) helpers_.push_back(thread);
  return number;
}

}  // namespace om2::runtime
