#include "runtime/steering.h"

#include <thread>

#include "base/error.h"

namespace om2::runtime {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// However busy its betters are, a run gets a turn after each pause. So it cannot starve, nor keep
// them waiting for ever on a session that it holds.
constexpr auto kLongestPause = 20ms;
constexpr auto kTurn = 2ms;
// Polling costs the urgent runs nothing, and overlooks most of the short gaps between them.
constexpr auto kPollInterval = 250us;

}  // namespace

void Checkpoint::obey(Team& team) {
  if (steering_ != nullptr && team.crowded_out()) give_way(team);
  if (cancelled()) {
    throw Error(Fault::kCancelled, "the run was cancelled", "run it again if you want its outputs");
  }
}

void Checkpoint::give_way(Team& team) {
  const Clock::time_point start = Clock::now();
  if (start < turn_ends_) return;
  team.dismiss_down_to(0);
  while (team.crowded_out() && !cancelled()) {
    std::this_thread::sleep_for(kPollInterval);
    if (const Clock::time_point now = Clock::now(); now - start > kLongestPause) {
      turn_ends_ = now + kTurn;
      return;
    }
  }
}

bool Checkpoint::cancelled() const {
  return (cancel_ != nullptr && __atomic_load_n(cancel_, __ATOMIC_RELAXED) != 0) ||
         (steering_ != nullptr && steering_->cancelled);
}

}  // namespace om2::runtime
