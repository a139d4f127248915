// What needs elements in order: the top k, and the distinct ones.
#pragma once

#include "kernels/call.h"
#include "kernels/elements.h"
#include "kernels/library/order_key.h"

namespace om2::kernels {

/// A merge sort, which keeps equal items in their order. `spare` has room for `count` items.
template <class Item>
void stable_sort(Item* items, i64 count, Item* spare, const auto& before) {
  if (count < 2) return;
  const i64 half = count / 2;
  stable_sort(items, half, spare, before);
  stable_sort(items + half, count - half, spare, before);
  if (!before(items[half], items[half - 1])) return;
  for (i64 i = 0; i < half; ++i) spare[i] = items[i];
  const Item* left = spare;
  const Item* right = items + half;
  for (Item* next = items; left != spare + half; ++next) {
    const bool from_right = right != items + count && before(*right, *left);
    *next = *(from_right ? right : left);
    right += from_right;
    left += !from_right;
  }
}

/// positions [rows, k] gets where the largest or smallest of x [rows, length] are, the best first.
/// Candidates collect in a buffer. Each time that it fills, all but the best k go, and the last of
/// those sets the bar for the rest of the row.
template <class T>
void top_k(Call call, const void* x, void* positions, i64 rows, i64 length, i64 k, i64 largest) {
  struct Candidate {
    i64 key;
    i64 position;
  };
  if (k == 0) return;
  const i64 room = lesser(2 * k + 8, length + 1);
  const i64 flip = largest != 0 ? ~i64{} : 0;
  const auto rank_row = [=](i64 row, Candidate* best) {
    i64 count = 0;
    const auto keep_best = [&] {
      stable_sort(best, count, best + room, [](Candidate a, Candidate b) { return a.key < b.key; });
      count = k;
    };
    i64 bar = __INT64_MAX__;
    for (i64 position = 0; position < length; ++position) {
      const i64 key = order_key(T::read(x, row * length + position)) ^ flip;
      if (key >= bar && count >= k) continue;
      best[count++] = {key, position};
      if (count == room) {
        keep_best();
        bar = best[k - 1].key;
      }
    }
    keep_best();
    for (i64 i = 0; i < k; ++i) I64::write(positions, row * k + i, best[i].position);
  };
  parallel(call, rows, 3 * length + 200 * k, 2 * room * i64{sizeof(Candidate)},
           [=](i64 begin, i64 end, void* scratch) {
             for (i64 row = begin; row < end; ++row)
               rank_row(row, static_cast<Candidate*>(scratch));
           });
}

/// Groups the equal rows of x [rows, width], and writes how many groups there are. They are
/// numbered in ascending order if `sorted`, else as they first occur. The other outputs are int64
/// [rows]: the first row of each group, the group of each row, and the size of each group.
template <class T>
void unique_rows(Call call, const void* x, void* group_count, void* firsts, void* groups,
                 void* sizes, i64 rows, i64 width, i64 sorted) {
  auto* order = static_cast<i64*>(call->shared_scratch(call, (2 * rows + 1) * i64{sizeof(i64)}));
  if (order == nullptr) return;
  const auto before = [=](i64 a, i64 b) {
    for (i64 column = 0; column < width; ++column) {
      const i64 key_a = order_key(T::read(x, a * width + column));
      const i64 key_b = order_key(T::read(x, b * width + column));
      if (key_a != key_b) return key_a < key_b;
    }
    return false;
  };
  for (i64 row = 0; row < rows; ++row) order[row] = row;
  stable_sort(order, rows, order + rows, before);

  i64* first_equal = order + rows;
  for (i64 i = 0; i < rows; ++i) {
    const bool is_first = i == 0 || before(order[i - 1], order[i]);
    first_equal[order[i]] = is_first ? order[i] : first_equal[order[i - 1]];
  }
  i64 count = 0;
  for (i64 i = 0; i < rows; ++i) {
    const i64 row = sorted != 0 ? order[i] : i;
    const bool is_first = first_equal[row] == row;
    const i64 group = is_first ? count++ : I64::read(groups, first_equal[row]);
    I64::write(firsts, group, first_equal[row]);
    I64::write(groups, row, group);
    I64::write(sizes, group, is_first ? 1 : I64::read(sizes, group) + 1);
  }
  I64::write(group_count, 0, count);
}

}  // namespace om2::kernels
