// The arithmetic on extents that a host program does.
#pragma once

#include "kernels/index.h"
#include "om2/program_abi.h"

namespace om2::kernels {

__extension__ using Wide = __int128;

/// Sums are exact, and stop at the ends of i64: a Slice may well end at INT64_MAX + 1 elements, and
/// no tensor of such a size can be allocated. A product of extents that overflows is an error.
class ExtentArithmetic {
 public:
  i64 product(i64 a, i64 b) {
    i64 result = 0;
    overflowed |= __builtin_mul_overflow(a, b, &result);
    return result;
  }

  static Wide term(i64 coefficient, i64 value) {
    constexpr Wide kLimit = Wide{1} << 100;  // Leaves room to add up.
    const Wide exact = Wide{coefficient} * value;
    return exact > kLimit ? kLimit : exact < -kLimit ? -kLimit : exact;
  }

  static i64 narrow(Wide sum) {
    constexpr i64 kLargest = __INT64_MAX__;
    return sum > kLargest ? kLargest : sum < -kLargest - 1 ? -kLargest - 1 : static_cast<i64>(sum);
  }

  bool overflowed = false;
};

}  // namespace om2::kernels
