// The functions of kernels/library/ that a GPU has, with the same arguments and results.
#pragma once

#include "kernels/cuda/call.h"
#include "kernels/cuda/elements.h"
#include "kernels/cuda/math.h"
#include "kernels/library/order_key.h"

namespace om2::kernels {

constexpr int kLibraryThreads = 256;

/// A thread for each of the `outer` times `inner` totals.
template <class T, class Total>
OM2_INLINE void accumulate(const void* x, void* y, i64 outer, i64 length, i64 inner, i64 exclusive,
                           i64 reverse, Total identity, auto combine) {
  for_items<kLibraryThreads>(outer * inner, [&](i64 item) {
    i64 at = (item / inner * length + (reverse != 0 ? length - 1 : 0)) * inner + item % inner;
    Total total = identity;
    for (i64 step = 0; step < length; ++step, at += reverse != 0 ? -inner : inner) {
      const Total next = combine(total, static_cast<Total>(T::read(x, at)));
      T::write(y, at, T::from(exclusive != 0 ? total : next));
      total = next;
    }
  });
}

template <class T>
OM2_INLINE void running_sum(const om2_cuda_call* /*call*/, auto... arguments) {
  accumulate<T>(arguments..., typename T::Value{0}, [](auto a, auto b) { return add(a, b); });
}

template <class T>
OM2_INLINE void running_product(const om2_cuda_call* /*call*/, auto... arguments) {
  accumulate<T>(arguments..., typename T::Value{1}, [](auto a, auto b) { return mul(a, b); });
}

template <class T>
OM2_INLINE void running_log_sum_exp(const om2_cuda_call* /*call*/, auto... arguments) {
  accumulate<T>(arguments..., -__builtin_inf(), [](double a, double b) {
    return max(a, b) + log1p(a == b ? 1.0 : exp(-abs(a - b)));
  });
}

/// By one block. Each thread counts a stretch of the mask, and then lists it.
template <class T>
OM2_INLINE void nonzero_positions(const om2_cuda_call* /*call*/, const void* mask, void* count,
                                  void* positions, i64 length) {
  OM2_BLOCK_SHARED i64 counts[kLibraryThreads];
  const i64 stretch = ceil_div(length, kLibraryThreads);
  const i64 begin = thread_in_block() * stretch;
  const i64 end = lesser(begin + stretch, length);
  i64 own = 0;
  for (i64 at = begin; at < end; ++at) own += Bool::from(T::read(mask, at)) ? 1 : 0;
  counts[thread_in_block()] = own;
  meet_block();
  i64 found = 0;
  for (int other = 0; other < thread_in_block(); ++other) found += counts[other];
  for (i64 at = begin; at < end; ++at) {
    if (Bool::from(T::read(mask, at))) I64::write(positions, found++, at);
  }
  if (thread_in_block() == kLibraryThreads - 1) I64::write(count, 0, found);
}

/// A block for each row. In each of k rounds it finds the best that comes after the last one.
template <class T>
OM2_INLINE void top_k(const om2_cuda_call* /*call*/, const void* x, void* positions, i64 rows,
                      i64 length, i64 k, i64 largest) {
  struct Candidate {
    i64 key, position;
  };
  const auto before = [](Candidate a, Candidate b) {
    return a.key < b.key || (a.key == b.key && a.position < b.position);
  };
  const auto better = [=](Candidate a, Candidate b) { return before(a, b) ? a : b; };
  const i64 flip = largest != 0 ? ~i64{} : 0;
  for_items<kLibraryThreads, kLibraryThreads>(rows, [&](i64 row) {
    const auto best_after = [&](Candidate last) {
      Candidate best = {__INT64_MAX__, length};
      for (i64 at = thread_in_block(); at < length; at += kLibraryThreads) {
        const Candidate next = {order_key(T::read(x, row * length + at)) ^ flip, at};
        if (before(last, next)) best = better(best, next);
      }
      return best;
    };
    Candidate own = best_after({-__INT64_MAX__ - 1, -1});
    for (i64 rank = 0; rank < k; ++rank) {
      if (combine_group<kLibraryThreads>(own, better).position != own.position) continue;
      I64::write(positions, row * k + rank, own.position);
      own = best_after(own);
    }
  });
}

}  // namespace om2::kernels
