// Extents that a kernel may know when it is built. A member of a generated shape is either static
// and constant, or a plain member that holds an open dimension.
#pragma once

#include "kernels/call.h"

namespace om2::kernels {

constexpr i64 kOpen = -1;

/// The value of a shape's member, or kOpen. Only a static member has an address of its own.
#define OM2_FIXED(Shape, member)             \
  []<class S>(S*) {                          \
    if constexpr (requires { *&S::member; }) \
      return i64{S::member};                 \
    else                                     \
      return kOpen;                          \
  }(static_cast<Shape*>(nullptr))

constexpr i64 fixed_product(auto... extents) {
  return ((extents == kOpen) || ...) ? kOpen : (extents * ...);
}

/// An integer that stays a constant, if it is one, on its way through memory to another thread.
template <i64 Fixed>
struct Extent {
  i64 open;
  [[gnu::always_inline]] constexpr operator i64() const { return Fixed == kOpen ? open : Fixed; }
};

struct Range {
  i64 begin, end;
  [[gnu::always_inline]] constexpr i64 size() const { return end - begin; }
};

OM2_INLINE bool within(i64 index, i64 extent) {
  return static_cast<u64>(index) < static_cast<u64>(extent);
}

/// [0, total) cut into parts whose sizes differ by at most one. The longer parts come first.
class EvenSplit {
 public:
  OM2_INLINE constexpr EvenSplit(i64 total, i64 parts)
      : size_(total / parts), longer_(total % parts) {}
  OM2_INLINE constexpr Range operator[](i64 part) const {
    return {part * size_ + lesser(part, longer_), (part + 1) * size_ + lesser(part + 1, longer_)};
  }

 private:
  i64 size_, longer_;
};

/// Like for_vectors, for a range that ends on a whole vector or at `Width`. It builds `step` for a
/// partial vector only if there can be one.
template <i64 Width>
OM2_INLINE void for_columns(Range columns, auto step) {
  if constexpr (Width != kOpen && Width % kLanes == 0) {
    for (i64 column = columns.begin; column < columns.end; column += kLanes) {
      step(column, AllLanes{});
    }
  } else if constexpr (Width != kOpen && Width < kLanes) {
    step(columns.begin, SomeLanes{Width});
  } else {
    i64 column = columns.begin;
    for (; column + kLanes <= columns.end; column += kLanes) step(column, AllLanes{});
    const i64 rest = Width == kOpen ? columns.end - column : Width % kLanes;
    if (column < columns.end) step(column, SomeLanes{static_cast<int>(rest)});
  }
}

}  // namespace om2::kernels
