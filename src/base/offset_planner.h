#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace om2 {

/// The tasks during which a buffer must keep its contents, both ends included.
struct Lifetime {
  uint32_t first = 0;
  uint32_t last = 0;
};

/// Packs buffers into one arena: the largest first, each at the lowest offset that is free for its
/// whole life. It keeps its working memory from one plan to the next.
class OffsetPlanner {
 public:
  /// Fills `offsets` with multiples of kAlignment and returns the arena's size. Throws
  /// Fault::kMemory when a size or the total is negative or above kMaxBytes.
  int64_t plan(std::span<const Lifetime> lifetimes, std::span<const int64_t> sizes,
               std::span<int64_t> offsets);

 private:
  struct Range {
    int64_t begin, end;
  };
  /// Sorted, with neighbours merged, which keeps them few however many buffers made them.
  using Ranges = std::vector<Range>;

  /// A node of a binary tree over time.
  struct Period {
    Ranges throughout;  // Taken by buffers that live through this period but not its parent.
    Ranges sometime;    // Those, and the same of all periods below.
  };

  void find_periods(size_t node, uint64_t begin, uint64_t end, Lifetime lifetime);
  int64_t lowest_free_offset(int64_t size);
  static void take(Ranges& ranges, Range range);

  std::vector<Period> periods_;
  std::vector<uint32_t> order_;
  std::vector<Period*> covered_;  // The periods that make up the lifetime in hand.
  std::vector<Period*> crossed_;  // Their ancestors.
  std::vector<std::span<const Range>> obstacles_;
};

/// Whether two buffers share a byte while both live. A check that owes nothing to the planner.
bool any_overlap(std::span<const Lifetime> lifetimes, std::span<const int64_t> sizes,
                 std::span<const int64_t> offsets);

}  // namespace om2
