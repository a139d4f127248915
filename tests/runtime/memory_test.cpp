#include <gtest/gtest.h>

#include <cstring>
#include <map>
#include <random>

#include "base/offset_planner.h"
#include "runtime/held_buffers.h"

namespace om2::runtime {
namespace {

struct Buffers {
  std::vector<Lifetime> lifetimes;
  std::vector<int64_t> sizes;

  /// Checks the plan and returns its size.
  int64_t plan(OffsetPlanner& planner) const {
    std::vector<int64_t> offsets(sizes.size(), -1);
    const int64_t total = planner.plan(lifetimes, sizes, offsets);
    EXPECT_FALSE(any_overlap(lifetimes, sizes, offsets));
    for (size_t i = 0; i < sizes.size(); ++i) {
      EXPECT_TRUE(offsets[i] >= 0 && offsets[i] % 64 == 0 && offsets[i] + sizes[i] <= total) << i;
    }
    return total;
  }

  /// No plan can be smaller.
  int64_t most_live_at_once() const {
    std::map<uint32_t, int64_t> live;
    for (size_t i = 0; i < sizes.size(); ++i) {
      for (uint32_t task = lifetimes[i].first; task <= lifetimes[i].last; ++task) {
        live[task] += aligned_size(sizes[i]);
      }
    }
    int64_t most = 0;
    for (const auto& [task, bytes] : live) most = std::max(most, bytes);
    return most;
  }
};

Buffers random_buffers(std::mt19937& random, uint32_t count, uint32_t longest_life) {
  Buffers buffers;
  for (uint32_t i = 0; i < count; ++i) {
    const auto first = static_cast<uint32_t>(5 + random() % count);
    buffers.lifetimes.push_back({first, static_cast<uint32_t>(first + random() % longest_life)});
    buffers.sizes.push_back(static_cast<int64_t>(random() % (1U << (random() % 20))));
  }
  return buffers;
}

TEST(OverlapCheck, NeedsBothTimeAndSpaceInCommon) {
  const auto overlap = [](Lifetime second, int64_t offset) {
    const Lifetime lifetimes[] = {{0, 1}, second};
    const int64_t sizes[] = {64, 64};
    const int64_t offsets[] = {0, offset};
    return any_overlap(lifetimes, sizes, offsets);
  };
  EXPECT_TRUE(overlap({1, 2}, 63));
  EXPECT_FALSE(overlap({1, 2}, 64));
  EXPECT_FALSE(overlap({2, 2}, 0));
}

TEST(OffsetPlanner, NeverOverlapsAndComesCloseToTheLowerBound) {
  std::mt19937 random(1);
  OffsetPlanner planner;
  double planned = 0;
  double bound = 0;
  for (uint32_t round = 0; round < 500; ++round) {
    const Buffers buffers = random_buffers(random, round % 100, 1 + round % 37);
    planned += static_cast<double>(buffers.plan(planner));
    bound += static_cast<double>(buffers.most_live_at_once());
  }
  EXPECT_LT(planned / bound, 1.05);
}

TEST(OffsetPlanner, AChainOfTenThousandNeedsTwoPlaces) {
  Buffers chain;
  for (uint32_t i = 0; i < 10000; ++i) chain.lifetimes.push_back({i, i + 1});
  chain.sizes.assign(chain.lifetimes.size(), 1000);
  OffsetPlanner planner;
  EXPECT_EQ(chain.plan(planner), 2048);
}

TEST(HeldBuffers, AgreeWithPlainCopiesUnderRandomUse) {
  constexpr uint32_t kCount = 5;
  std::mt19937 random(2);
  std::vector<void*> addresses(kCount);
  HeldBuffers held(addresses);
  std::vector<std::string> expected(kCount);
  for (int step = 0; step < 20000; ++step) {
    const uint32_t buffer = random() % kCount;
    const uint32_t source = random() % kCount;
    const auto action = random() % 8;
    if (action == 0) {
      expected[buffer].assign(random() % 300, static_cast<char>(step));
      held.allocate(buffer, std::ssize(expected[buffer]));
      std::memcpy(addresses[buffer], expected[buffer].data(), expected[buffer].size());
    } else if (action == 1) {
      held.release(buffer);
      expected[buffer].clear();
    } else if (action < 4) {
      held.share(buffer, source);
      expected[buffer] = expected[source];
    } else {
      const size_t kept = expected[buffer].size() / (action == 4 ? 2 : 1);
      const size_t added = random() % (expected[source].size() + 1);
      held.append(buffer, static_cast<int64_t>(kept), source, static_cast<int64_t>(added));
      expected[buffer] = expected[buffer].substr(0, kept) + expected[source].substr(0, added);
    }
    for (uint32_t i = 0; i < kCount; ++i) {
      ASSERT_EQ(std::string_view(static_cast<char*>(addresses[i]), expected[i].size()),
                expected[i]);
    }
  }
}

TEST(HeldBuffers, AppendingSeldomMovesEvenWhenShared) {
  std::vector<void*> addresses(3);
  HeldBuffers held(addresses);
  int64_t item = 0;
  held.point(0, &item);
  int moves = 0;
  for (; item < 100000; ++item) {
    held.share(2, 1);
    held.append(1, item * 8, 0, 8);
    moves += addresses[1] != addresses[2] ? 1 : 0;
  }
  EXPECT_LT(moves, 20);
  EXPECT_EQ(static_cast<int64_t*>(addresses[1])[54321], 54321);
}

TEST(HeldBuffers, StayFlatOverTenThousandRunsWithChangingSizes) {
  constexpr int64_t kLargest = 1 << 20;
  std::mt19937 random(3);
  std::vector<void*> addresses(4);
  HeldBuffers held(addresses);
  for (int run = 0; run < 10000; ++run) {
    for (uint32_t i = 0; i < 4; ++i) held.allocate(i, static_cast<int64_t>(random() % kLargest));
    held.end_run();
    ASSERT_LE(held.owned_bytes(), 9 * kLargest);
  }
}

}  // namespace
}  // namespace om2::runtime
