// Non-maximum suppression.
#pragma once

#include "kernels/call.h"
#include "kernels/elements.h"

namespace om2::kernels {

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }

  bool overlaps(const Box& other, float threshold) const {
    const Box common{max(top, other.top), max(left, other.left), min(bottom, other.bottom),
                     min(right, other.right)};
    if (common.bottom <= common.top || common.right <= common.left) return false;
    return common.area() / (area() + other.area() - common.area()) > threshold;
  }
};

/// Gives the boxes in order of falling score, the earlier of equals first. It is a heap, since few
/// of them are usually asked for.
class Candidates {
 public:
  struct Entry {
    float score;
    i64 box;

    bool beats(const Entry& other) const {
      return score > other.score || (score == other.score && box < other.box);
    }
  };

  Candidates(Entry* entries, i64 count) : entries_(entries), count_(count) {
    for (i64 at = count / 2; at-- > 0;) sink(at, entries[at]);
  }

  bool empty() const { return count_ == 0; }

  i64 take_best() {
    const i64 box = entries_[0].box;
    --count_;
    sink(0, entries_[count_]);
    return box;
  }

 private:
  void sink(i64 at, Entry entry) {
    for (i64 child = 2 * at + 1; child < count_; at = child, child = 2 * at + 1) {
      if (child + 1 < count_ && entries_[child + 1].beats(entries_[child])) ++child;
      if (!entries_[child].beats(entry)) break;
      entries_[at] = entries_[child];
    }
    entries_[at] = entry;
  }

  Entry* entries_;
  i64 count_;
};

/// Chooses up to `limit` of boxes [batches, count, 4] for each row of scores [batches, classes,
/// count], among those that `eligible` marks. `chosen` gets rows of batch, class and box, and
/// `total` how many.
template <class T>
void suppress_boxes(Call call, const void* boxes, const void* scores, const void* eligible,
                    const void* overlap, void* chosen, void* total, i64 batches, i64 classes,
                    i64 count, i64 limit) {
  I64::write(total, 0, 0);
  const i64 lists = batches * classes;
  if (lists == 0 || limit == 0) return;
  auto* kept_counts = static_cast<i64*>(call->shared_scratch(call, lists * i64{sizeof(i64)}));
  if (kept_counts == nullptr) return;
  const float threshold = T::read(overlap, 0);

  const i64 scratch_bytes = count * i64{sizeof(Candidates::Entry)} + limit * i64{sizeof(Box)};
  parallel(call, lists, 10 * count, scratch_bytes, [=](i64 begin, i64 end, void* scratch) {
    auto* entries = static_cast<Candidates::Entry*>(scratch);
    auto* kept = reinterpret_cast<Box*>(entries + count);
    for (i64 list = begin; list < end; ++list) {
      i64 entered = 0;
      for (i64 box = 0, at = list * count; box < count; ++box, ++at) {
        if (Bool::read(eligible, at)) entries[entered++] = {T::read(scores, at), box};
      }
      i64 taken = 0;
      for (Candidates candidates(entries, entered); taken < limit && !candidates.empty();) {
        const i64 box = candidates.take_best();
        kept[taken] = read_as<Box>(boxes, list / classes * count + box);
        i64 rival = 0;
        while (rival < taken && !kept[taken].overlaps(kept[rival], threshold)) ++rival;
        if (rival == taken) I64::write(chosen, 3 * (list * limit + taken++) + 2, box);
      }
      kept_counts[list] = taken;
    }
  });

  i64 row = 0;
  for (i64 list = 0; list < lists; ++list) {
    for (i64 rank = 0; rank < kept_counts[list]; ++rank, ++row) {
      I64::write(chosen, 3 * row, list / classes);
      I64::write(chosen, 3 * row + 1, list % classes);
      I64::write(chosen, 3 * row + 2, I64::read(chosen, 3 * (list * limit + rank) + 2));
    }
  }
  I64::write(total, 0, row);
}

}  // namespace om2::kernels
