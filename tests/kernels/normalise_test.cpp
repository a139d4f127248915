#include "kernels/normalise.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace om2::kernels {
namespace {

enum class Kind : u8 { kSoftmax, kLogSoftmax, kLayerNorm, kRmsNorm };
constexpr Kind kKinds[] = {Kind::kSoftmax, Kind::kLogSoftmax, Kind::kLayerNorm, Kind::kRmsNorm};
constexpr float kEpsilon = 1e-3F;

struct Shape {
  i64 rows, cols;
};

void in_two_parts(Call /*call*/, om2_i64 blocks, om2_i64 /*cycles*/, om2_i64 scratch_bytes,
                  om2_block_function function, const void* context) {
  std::vector<float> scratch(scratch_bytes / sizeof(float), NAN);
  function(context, blocks / 2, blocks, scratch.data());
  function(context, 0, blocks / 2, scratch.data());
}

/// In place, and with NaN in the lanes that are not in use.
std::vector<float> run(Kind kind, Shape shape, std::vector<float> values) {
  const om2_kernel_call call{.parallel = in_two_parts};
  const auto source = [&](i64 row) {
    return [x = &values[row * shape.cols]](i64 col, auto lanes) {
      return select(lanes_in_use(lanes), load(x + col, lanes), splat(NAN));
    };
  };
  const auto sink = [&](i64 row) {
    return [y = &values[row * shape.cols]](i64 col, Vec value, auto lanes) {
      store(y + col, value, lanes);
    };
  };
  if (kind == Kind::kSoftmax) softmax(&call, shape, source, sink);
  if (kind == Kind::kLogSoftmax) log_softmax(&call, shape, source, sink);
  if (kind == Kind::kLayerNorm) layer_norm(&call, shape, kEpsilon, source, sink);
  if (kind == Kind::kRmsNorm) rms_norm(&call, shape, kEpsilon, source, sink);
  return values;
}

std::vector<double> reference(Kind kind, std::vector<double> row) {
  const auto count = static_cast<double>(row.size());
  const bool soft = kind == Kind::kSoftmax || kind == Kind::kLogSoftmax;
  double centre = soft ? *std::ranges::max_element(row) : 0;
  for (const double x : row) centre += kind == Kind::kLayerNorm ? x / count : 0;
  double total = 0;
  for (double& x : row) {
    x -= centre;
    total += soft ? std::exp(x) : x * x;
  }
  for (double& x : row) {
    if (kind == Kind::kSoftmax) x = std::exp(x) / total;
    if (kind == Kind::kLogSoftmax) x -= std::log(total);
    if (!soft) x /= std::sqrt(total / count + kEpsilon);
  }
  return row;
}

TEST(Normalise, AgreesWithReference) {
  struct Case {
    const char* why;
    Shape shape;
    float mean;
    double tolerance = 2e-6;
  };
  const Case cases[] = {
      {"no rows", {0, 5}, 0},
      {"no columns", {5, 0}, 0},
      {"one column", {2, 1}, 0},
      {"a tail only, all far below zero", {3, 3}, -200, 2e-5},
      {"whole vectors", {3, 48}, 0},
      {"vectors and a tail", {3, 301}, 1},
      {"a one-pass variance would cancel", {2, 70}, 1000, 1e-4},
      {"one long sum would drift", {1, 300'001}, 5},
  };
  std::mt19937 random(1);
  for (const auto& [why, shape, mean, tolerance] : cases) {
    std::vector<float> x(shape.rows * shape.cols);
    for (float& value : x) value = std::normal_distribution<float>(mean, 2)(random);
    for (const Kind kind : kKinds) {
      const std::vector<float> y = run(kind, shape, x);
      for (i64 start = 0; start < std::ssize(x); start += shape.cols) {
        const std::vector<double> expected =
            reference(kind, {x.begin() + start, x.begin() + start + shape.cols});
        for (i64 col = 0; col < shape.cols; ++col) {
          const double scale = std::abs(expected[col]) + (kind == Kind::kSoftmax ? 0 : 1);
          ASSERT_NEAR(y[start + col], expected[col], tolerance * scale)
              << why << ", kind " << static_cast<int>(kind);
        }
      }
    }
  }
}

TEST(Normalise, MaskedScoresGiveZeroAndAWhollyMaskedRowNan) {
  const std::vector<float> scores = {-INFINITY, 3, -1e9F};
  EXPECT_EQ(run(Kind::kSoftmax, {1, 3}, scores), (std::vector<float>{0, 1, 0}));
  EXPECT_EQ(run(Kind::kLogSoftmax, {1, 3}, scores), (std::vector<float>{-INFINITY, 0, -1e9F}));
  EXPECT_TRUE(is_nan(run(Kind::kSoftmax, {1, 2}, {-INFINITY, -INFINITY})[0]));
  EXPECT_TRUE(is_nan(run(Kind::kLogSoftmax, {1, 2}, {-INFINITY, -INFINITY})[0]));
}

TEST(Normalise, NanSpreadsOverItsRowOnly) {
  for (const Kind kind : kKinds) {
    const std::vector<float> y = run(kind, {2, 2}, {1, NAN, 1, 2});
    EXPECT_TRUE(is_nan(y[0]) && !is_nan(y[2]));
  }
}

}  // namespace
}  // namespace om2::kernels
