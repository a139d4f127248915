#include "runtime/thread_pool.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <latch>
#include <mutex>
#include <set>

#include "runtime/usable_cpus.h"
#include "support/scratch_file.h"

namespace om2::runtime {
namespace {

constexpr int64_t kSlowBlock = 1000000;

template <class Work>
void parallel(Team& team, int64_t blocks, int64_t block_cycles, const Work& work) {
  const om2_block_function call = [](const void* context, int64_t begin, int64_t end,
                                     void* memory) {
    (*static_cast<const Work*>(context))(begin, end, memory);
  };
  team.parallel(blocks, block_cycles, 100, call, &work);
}

bool covers_each_block_once(Team& team, int64_t blocks, int64_t block_cycles) {
  std::vector<int> visits(blocks);
  parallel(team, blocks, block_cycles, [&](int64_t begin, int64_t end, void*) {
    for (int64_t i = begin; i < end; ++i) ++visits.at(i);
  });
  return visits == std::vector(blocks, 1);
}

TEST(Team, CoversEachBlockOnceWhileOtherTeamsComeAndGo) {
  ThreadPool pool(7);
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      Team team;
      for (int round = 0; round < 200; ++round) {
        const Team::Shift shift(team, pool, round % 9);
        for (const int64_t cycles : {int64_t{0}, int64_t{70}, kSlowBlock, INT64_MAX}) {
          ASSERT_TRUE(covers_each_block_once(team, int64_t{round} * round % 1009, cycles));
        }
      }
    });
  }
}

TEST(Team, CoversMoreBlocksThan32BitsCount) {
  constexpr int64_t kBlocks = (int64_t{1} << 40) + 3;
  ThreadPool pool(3);
  Team team;
  const Team::Shift shift(team, pool, 0);
  std::atomic<int64_t> covered = 0;
  parallel(team, kBlocks, kSlowBlock,
           [&](int64_t from, int64_t to, void*) { covered += to - from; });
  EXPECT_EQ(covered, kBlocks);
}

TEST(Team, UsesItsThreadsAtOnceEachWithItsOwnScratchEvenAfterTheySleep) {
  ThreadPool pool(6);
  Team team;
  for (int round = 0; round < 3; ++round) {
    const Team::Shift shift(team, pool, 4);
    std::latch together(4);
    std::mutex mutex;
    std::set<void*> scratches;
    const auto caller = std::this_thread::get_id();
    parallel(team, 4, kSlowBlock, [&](int64_t, int64_t, void* scratch) {
      together.arrive_and_wait();
      if (std::this_thread::get_id() != caller) usleep(3000);  // So that the caller sleeps too.
      const std::scoped_lock lock(mutex);
      scratches.insert(scratch);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(scratch) % 64, 0);
    });
    EXPECT_EQ(scratches.size(), 4);
    usleep(3000);
  }
}

TEST(Team, DoesSmallWorkInOneCall) {
  ThreadPool pool(4);
  Team team;
  const Team::Shift shift(team, pool, 0);
  std::atomic<int> calls = 0;
  parallel(team, 100, 10, [&](int64_t, int64_t, void*) { ++calls; });
  EXPECT_EQ(calls, 1);
}

TEST(Team, DoesNotWaitForATeamThatHoldsEveryWorker) {
  ThreadPool pool(2);
  std::latch stuck(2);
  std::latch released(1);
  const std::jthread other([&] {
    Team team;
    const Team::Shift shift(team, pool, 0);
    parallel(team, 2, kSlowBlock, [&](int64_t, int64_t, void*) {
      stuck.count_down();
      released.wait();
    });
  });
  stuck.wait();
  Team team;
  const Team::Shift shift(team, pool, 0);
  EXPECT_TRUE(covers_each_block_once(team, 50, kSlowBlock));
  released.count_down();
}

TEST(CgroupQuota, IsTheTightestOnTheWayToTheRoot) {
  struct Case {
    const char* why;
    const char* membership;
    std::map<std::string, std::string> files;
    std::optional<int> cpus;
  };
  const Case cases[] = {
      {"no limit", "0::/a\n", {{"a/cpu.max", "max 100000\n"}}, std::nullopt},
      {"a fraction rounds up", "0::/\n", {{"cpu.max", "150000 100000\n"}}, 2},
      {"a parent's", "0::/a/b\n", {{"a/b/cpu.max", "8 1"}, {"a/cpu.max", "3 1"}}, 3},
      {"version 1, in a container",
       "5:cpuset:/x\n4:cpu,cpuacct:/docker/1\n",
       {{"cpu/cpu.cfs_quota_us", "50000\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}},
       1},
      {"version 1, no limit", "4:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}}, std::nullopt},
  };
  for (const Case& row : cases) {
    const test::ScratchFile scratch;
    const std::filesystem::path mount = scratch.path();
    for (const auto& [name, text] : row.files) {
      std::filesystem::create_directories((mount / name).parent_path());
      std::ofstream(mount / name) << text;
    }
    std::ofstream(mount / "membership") << row.membership;
    EXPECT_EQ(cgroup_cpu_quota(mount / "membership", mount), row.cpus) << row.why;
    std::filesystem::remove_all(mount);
  }
}

}  // namespace
}  // namespace om2::runtime
