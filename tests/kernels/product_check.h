// Runs a kernel that ends in a sink, and holds it to the whole contract: the right values, each
// given once, the same under every split, and no access outside operands and scratch.
#pragma once

#include <functional>
#include <vector>

#include "kernels/layer_shapes.h"

namespace om2::kernels::test {

/// Floats that lie against an unreadable page, at their end or their start.
class Fenced {
 public:
  enum class Side { kEnd, kStart };

  /// Filled with seeded values between -1 and 1.
  explicit Fenced(i64 count, Side side = Side::kEnd);
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced();

  float* data() const { return data_; }
  float& operator[](i64 index) const { return data_[index]; }

 private:
  void* mapping_;
  i64 bytes_;
  float* data_;
};

/// A sink into a dense [batch, rows, columns] tensor. A second or a stray write fails the test.
struct RecordingSink {
  std::vector<float>* values;
  std::vector<bool>* written;
  i64 rows, columns;

  void record(i64 batch, i64 row, i64 column, const Vec& sum, int lanes) const;
  auto operator()(i64 batch, i64 row) const {
    return [*this, batch, row](i64 column, Vec sum, auto lanes) {
      record(batch, row, column, sum, lanes.count);
    };
  }
};

/// `expected` is dense, with `rows` by `columns` for each of the batch; NaN in it asks for NaN.
/// `tolerance` is a share of its largest magnitude.
void expect_product(const std::vector<double>& expected, i64 rows, i64 columns,
                    const std::function<void(Call, RecordingSink)>& kernel,
                    double tolerance = 4e-6);

/// The output of a convolution. `weight(group, k, n)` counts k as the packed matrix does.
std::vector<double> reference_conv(const Filter& filter, const Geometry& geometry, const float* x,
                                   const std::function<float(i64, i64, i64)>& weight);

}  // namespace om2::kernels::test
