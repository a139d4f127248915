// One product on random operands, checked against sums that the test makes in double precision.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cuda/back_end.h"
#include "om2/cuda_abi.h"

namespace om2 {

/// An operand on the host. What is not set is NaN, so a stray read or write shows.
class Elements {
 public:
  /// On the device it starts `offset` elements into its buffer.
  Elements(int64_t type, int64_t count, int64_t offset = 0);

  /// Gives [start, start + count) random values.
  void fill(int64_t start, int64_t count);
  void set(int64_t index, float value);
  double operator[](int64_t index) const;

 private:
  friend class ProductTrial;

  int64_t type_;
  int64_t offset_;
  std::vector<uint8_t> bytes_;
};

struct Sum {
  void add(double term);

  double value = 0;
  double magnitude = 0;
};

class ProductTrial {
 public:
  om2_cuda_product product;
  Elements result, a, b, bias, residual;

  /// The sum for one element of the result.
  void expect(int64_t index, const Sum& sum, int64_t column, int64_t residual_index);

  /// Launches the task and checks the result; then records it, and checks that a replay agrees.
  template <class Task>
  void check(DeviceQueue& queue, const char* kernel, const Task& task) const {
    const auto* words = reinterpret_cast<const int64_t*>(&task);
    check_scalars(queue, kernel, {words, sizeof(Task) / sizeof(int64_t)});
  }

  struct Expected {
    int64_t index;
    double value, tolerance;
  };
  std::vector<Expected> expected;

 private:
  void check_scalars(DeviceQueue& queue, const char* kernel,
                     std::span<const int64_t> scalars) const;
  void check_result(Elements got) const;
};

}  // namespace om2
