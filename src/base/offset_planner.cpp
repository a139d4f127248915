#include "base/offset_planner.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <tuple>

#include "base/aligned_size.h"

namespace om2 {

int64_t OffsetPlanner::plan(std::span<const Lifetime> lifetimes, std::span<const int64_t> sizes,
                            std::span<int64_t> offsets) {
  if (lifetimes.empty()) return 0;
  const uint64_t begin = std::ranges::min(lifetimes, {}, &Lifetime::first).first;
  const uint64_t length =
      std::bit_ceil(std::ranges::max(lifetimes, {}, &Lifetime::last).last - begin + 1);
  if (periods_.size() < 2 * length) periods_.resize(2 * length);
  for (Period& period : std::span(periods_).first(2 * length)) {
    period.throughout.clear();
    period.sometime.clear();
  }

  order_.resize(lifetimes.size());
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::sort(order_, [&](uint32_t a, uint32_t b) {
    return std::tie(sizes[b], lifetimes[a].first, a) < std::tie(sizes[a], lifetimes[b].first, b);
  });

  int64_t total = 0;
  for (const uint32_t buffer : order_) {
    const int64_t size = aligned_size(sizes[buffer]);
    offsets[buffer] = 0;
    if (size == 0) continue;
    covered_.clear();
    crossed_.clear();
    find_periods(1, begin, begin + length, lifetimes[buffer]);
    offsets[buffer] = lowest_free_offset(size);
    const Range range = {offsets[buffer], aligned_size(offsets[buffer] + size)};
    for (Period* period : covered_) take(period->throughout, range);
    for (Period* period : covered_) take(period->sometime, range);
    for (Period* period : crossed_) take(period->sometime, range);
    total = std::max(total, range.end);
  }
  return total;
}

void OffsetPlanner::find_periods(size_t node, uint64_t begin, uint64_t end, Lifetime lifetime) {
  if (end <= lifetime.first || lifetime.last < begin) return;
  if (lifetime.first <= begin && end - 1 <= lifetime.last) {
    covered_.push_back(&periods_[node]);
    return;
  }
  crossed_.push_back(&periods_[node]);
  const uint64_t middle = std::midpoint(begin, end);
  find_periods(2 * node, begin, middle, lifetime);
  find_periods(2 * node + 1, middle, end, lifetime);
}

int64_t OffsetPlanner::lowest_free_offset(int64_t size) {
  obstacles_.clear();
  for (const Period* period : covered_) obstacles_.emplace_back(period->sometime);
  for (const Period* period : crossed_) obstacles_.emplace_back(period->throughout);
  std::erase_if(obstacles_, [](std::span<const Range> ranges) { return ranges.empty(); });

  int64_t offset = 0;
  for (int64_t before = -1; offset != before;) {
    before = offset;
    for (std::span<const Range>& ranges : obstacles_) {
      for (; !ranges.empty() && ranges.front().begin < offset + size; ranges = ranges.subspan(1)) {
        offset = std::max(offset, ranges.front().end);
      }
    }
  }
  return offset;
}

void OffsetPlanner::take(Ranges& ranges, Range range) {
  const auto first = std::ranges::lower_bound(ranges, range.begin, {}, &Range::end);
  const auto last = std::ranges::upper_bound(first, ranges.end(), range.end, {}, &Range::begin);
  if (first == last) {
    ranges.insert(first, range);
    return;
  }
  *first = {std::min(range.begin, first->begin), std::max(range.end, (last - 1)->end)};
  ranges.erase(first + 1, last);
}

bool any_overlap(std::span<const Lifetime> lifetimes, std::span<const int64_t> sizes,
                 std::span<const int64_t> offsets) {
  std::vector<size_t> by_birth(lifetimes.size());
  std::iota(by_birth.begin(), by_birth.end(), 0);
  std::ranges::sort(by_birth, {}, [&](size_t buffer) { return lifetimes[buffer].first; });
  std::map<int64_t, size_t> tenants;  // By where they end; no two overlap.
  for (const size_t buffer : by_birth) {
    if (sizes[buffer] == 0) continue;
    const int64_t end = offsets[buffer] + sizes[buffer];
    auto next = tenants.upper_bound(offsets[buffer]);
    for (; next != tenants.end() && offsets[next->second] < end; next = tenants.erase(next)) {
      if (lifetimes[next->second].last >= lifetimes[buffer].first) return true;
    }
    tenants.emplace(end, buffer);
  }
  return false;
}

}  // namespace om2
