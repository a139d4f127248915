#include "runtime/run_arena.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "runtime/process_mutex.h"

namespace om2::runtime {
namespace {

// A much larger block is left alone: it would outlive the model that needed it.
constexpr int64_t kMostOversize = 4;

/// Held while one arena looks at others.
using Mutex = ProcessMutex<RunArena>;

/// Never destroyed, since a model may outlive every static object.
std::set<RunArena*>& all_arenas() {
  static auto* arenas = new std::set<RunArena*>;
  return *arenas;
}

}  // namespace

RunArena::RunArena() {
  const std::scoped_lock lock(Mutex::get());
  all_arenas().insert(this);
}

RunArena::~RunArena() {
  const std::scoped_lock lock(Mutex::get());
  all_arenas().erase(this);
}

void RunArena::obtain(int64_t bytes) {
  const int64_t needed = std::max(aligned_size(bytes), most_needed_);
  usable_ = -1;
  if (!idle_.exchange(false)) {
    const std::scoped_lock lock(Mutex::get());  // Another may be looking at the block just now.
    idle_ = false;
  }
  if (memory_.size() < needed && needed >= kSmallestPassedOn) {
    // A somewhat smaller block is taken to be replaced, or each model might end up with its own.
    if (!take_idle_block(needed, needed * kMostOversize)) take_idle_block(needed / 2, needed);
  }
  memory_.reserve(needed);
  usable_ = memory_.size();
  most_needed_ = needed;
}

bool RunArena::take_idle_block(int64_t least, int64_t most) {
  Memory outgrown;  // Is freed after the lock.
  const std::scoped_lock lock(Mutex::get());
  for (RunArena* other : all_arenas()) {
    if (!other->idle_.exchange(false)) continue;
    const bool fits = least <= other->memory_.size() && other->memory_.size() <= most;
    if (fits) outgrown = std::exchange(memory_, std::exchange(other->memory_, Memory()));
    other->idle_ = true;
    if (fits) return true;
  }
  return false;
}

}  // namespace om2::runtime
