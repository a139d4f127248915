#include <gtest/gtest.h>

#include "base/error.h"
#include "runtime/steering.h"

namespace om2::runtime {
namespace {

constexpr int64_t kSlowBlock = 1000000;

/// Does a task with a block for each of `wanted` threads. A team of one does it in one call.
bool works_alone(Team& team, int64_t wanted) {
  std::atomic<int> calls = 0;
  const om2_block_function count = [](const void* context, int64_t, int64_t, void*) {
    ++*static_cast<std::atomic<int>*>(const_cast<void*>(context));
  };
  team.parallel(wanted, kSlowBlock, 0, count, &calls);
  return calls == 1;
}

TEST(Priority, TheHigherTeamGetsTheWorkersThatItWants) {
  ThreadPool pool(4);
  Team low, high;
  const Team::Shift low_shift(low, pool, 0, -1);
  EXPECT_FALSE(works_alone(low, 4));
  {
    const Team::Shift high_shift(high, pool, 0, 1);
    works_alone(high, 2);
    EXPECT_FALSE(works_alone(low, 4)) << "two CPUs are left";
    EXPECT_FALSE(low.crowded_out());

    works_alone(high, 4);
    EXPECT_TRUE(works_alone(low, 4));
    EXPECT_FALSE(works_alone(high, 4));
    EXPECT_TRUE(low.crowded_out());
    EXPECT_FALSE(high.crowded_out());
  }
  EXPECT_FALSE(works_alone(low, 4));
}

TEST(Priority, ACrowdedOutRunGivesUpItsWorkersAndStillGetsItsTurn) {
  ThreadPool pool(2);
  Team low, high;
  const Team::Shift low_shift(low, pool, 0, -1);
  const Team::Shift high_shift(high, pool, 0, 0);
  EXPECT_FALSE(works_alone(low, 2));
  EXPECT_TRUE(works_alone(high, 2)) << "the one worker is taken";

  Steering steering{.priority = -1};
  Checkpoint checkpoint(nullptr, &steering);
  checkpoint.pass(low);  // It returns, though the higher team never stops.
  EXPECT_FALSE(works_alone(high, 2));
  steering.cancelled = true;
  EXPECT_THROW(checkpoint.pass(low), Error);
}

}  // namespace
}  // namespace om2::runtime
