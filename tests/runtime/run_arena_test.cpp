#include "runtime/run_arena.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace om2::runtime {
namespace {

constexpr int64_t kMiB = int64_t{1} << 20;

std::byte* run(RunArena& arena, int64_t bytes) {
  std::byte* block = arena.reserve(bytes);
  arena.end_run();
  return block;
}

TEST(RunArena, RunsInTurnEndUpWithOneBlock) {
  RunArena smaller;
  RunArena larger;
  run(smaller, 3 * kMiB);
  const std::byte* block = run(larger, 4 * kMiB);
  EXPECT_EQ(run(smaller, 3 * kMiB), block);
  EXPECT_EQ(run(larger, 100), block);
}

TEST(RunArena, LeavesABlockThatIsInUseOrFarTooLarge) {
  RunArena first;
  RunArena second;
  RunArena small;
  const std::byte* in_use = first.reserve(8 * kMiB);
  const std::byte* idle = run(second, 8 * kMiB);
  EXPECT_NE(idle, in_use);
  EXPECT_NE(run(small, kMiB), idle);
}

TEST(RunArena, NeverGivesOneBlockToTwoThreads) {
  std::vector<std::jthread> threads(8);
  for (int t = 0; t < std::ssize(threads); ++t) {
    threads[t] = std::jthread([t] {
      RunArena arenas[2];
      for (int i = 0; i < 200; ++i) {
        std::byte* block = arenas[i % 2].reserve(kMiB + t * kMiB / 8);
        *block = static_cast<std::byte>(t);
        std::this_thread::yield();
        EXPECT_EQ(*block, static_cast<std::byte>(t));
        arenas[i % 2].end_run();
      }
    });
  }
}

}  // namespace
}  // namespace om2::runtime
