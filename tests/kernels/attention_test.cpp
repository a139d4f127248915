#include "kernels/attention.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "kernels/product_check.h"

namespace om2::kernels::test {
namespace {

/// What is added to a score, by query and key.
using Bias = float (*)(i64, i64);

float no_bias(i64, i64) { return 0; }

/// Heads lie side by side within the rows of Q and V, as they do after a projection.
struct Operands {
  Operands(const OpenAttention& shape, Bias bias_of)
      : s(shape), q(s.m * s.q_row), k(s.batch * s.t * s.depth), v(s.t * s.v_row), bias(s.m * s.t) {
    for (i64 i = 0; i < s.m * s.t; ++i) bias[i] = bias_of(i / s.t, i % s.t);
  }

  std::vector<double> probabilities(i64 head, i64 row) const {
    std::vector<double> p(s.t);
    double largest = -kInfinity, total = 0;
    for (i64 j = 0; j < s.t; ++j) {
      for (i64 d = 0; d < s.depth; ++d) {
        p[j] += double{q[row * s.q_row + head * s.depth + d]} *
                k[head * s.t * s.depth + j * s.k_row + d * s.k_col];
      }
      p[j] = p[j] * scale + bias[row * s.t + j];
      largest = std::max(largest, p[j]);
    }
    for (double& score : p) total += score = std::exp(score - largest);
    for (double& weight : p) weight /= total;
    return p;
  }

  std::vector<double> reference(bool masked_rows_are_zero) const {
    std::vector<double> y(s.batch * s.m * s.value_depth);
    for (i64 row = 0; row < s.batch * s.m; ++row) {
      const std::vector<double> p = probabilities(row / s.m, row % s.m);
      for (i64 j = 0; j < s.t; ++j) {
        if (masked_rows_are_zero && std::isnan(p[j])) continue;
        for (i64 d = 0; d < s.value_depth; ++d) {
          y[row * s.value_depth + d] += p[j] * v[j * s.v_row + row / s.m * s.value_depth + d];
        }
      }
    }
    return y;
  }

  OpenAttention s;
  float scale = 2 / std::sqrt(s.depth + 1.0F);
  Fenced q, k, v, bias;
};

constexpr OpenAttention heads(i64 count, i64 m, i64 t, i64 depth, i64 value_depth,
                              bool keys_transposed = false) {
  return {count,
          m,
          t,
          depth,
          value_depth,
          count * depth,
          keys_transposed ? 1 : depth,
          keys_transposed ? t : 1,
          count * value_depth};
}

template <bool MaskedRowsAreZero>
void check(const OpenAttention& s, auto shape, Bias bias) {
  const Operands in(s, bias);
  const auto score = [&](i64, i64 row) {
    return [added = in.bias.data() + row * s.t, scale = in.scale](i64 key, Vec dot, auto lanes) {
      return dot * scale + load(added + key, lanes);
    };
  };
  expect_product(in.reference(MaskedRowsAreZero), s.m, s.value_depth,
                 [&](Call call, RecordingSink sink) {
                   attention<MaskedRowsAreZero>(
                       call, shape, [&](i64 head) { return in.q.data() + head * s.depth; },
                       [&](i64 head) { return in.k.data() + head * s.t * s.depth; },
                       [&](i64 head) { return in.v.data() + head * s.value_depth; }, score, sink);
                 });
}

TEST(Attention, AgreesWithReference) {
  struct Case {
    const char* why;
    OpenAttention shape;
  };
  constexpr Case kCases[] = {
      {"no heads", heads(0, 4, 4, 8, 8)},
      {"no queries", heads(2, 0, 4, 8, 8)},
      {"no keys give zeros", heads(2, 3, 0, 8, 8)},
      {"one query and no keys", heads(2, 1, 0, 8, 8)},
      {"no depth gives the mean", heads(2, 3, 5, 0, 8)},
      {"no values", heads(2, 3, 5, 8, 0)},
      {"one of everything", heads(1, 1, 1, 1, 1)},
      {"nothing is a whole vector", heads(3, 13, 19, 7, 21)},
      {"keys transposed", heads(2, 9, 37, 32, 32, true)},
      {"decoding", heads(3, 1, 523, 64, 40)},
      {"decoding, keys transposed", heads(3, 1, 77, 10, 64, true)},
      {"chunks of keys", heads(2, 70, 901, 16, 24)},
      {"blocks of queries", heads(1, 530, 20, 8, 8)},
      {"so deep that chunks are short", heads(1, 5, 110, 1100, 3)},
  };
  for (const auto& [why, shape] : kCases) {
    SCOPED_TRACE(why);
    check<false>(shape, shape, no_bias);
  }
}

TEST(Attention, TakesFixedShapes) {
  constexpr OpenAttention kTiny = heads(2, 16, 16, 32, 32), kDecoding = heads(2, 1, 3, 8, 5);
  constexpr OpenAttention kLong = heads(1, 7, 790, 8, 64);
  check<false>(kTiny, FixedAttention<kTiny>{}, no_bias);
  check<false>(kDecoding, FixedAttention<kDecoding>{}, no_bias);
  check<false>(kLong, FixedAttention<kLong>{}, no_bias);
}

TEST(Attention, FollowsSoftmaxUnderExtremeScores) {
  struct Case {
    const char* why;
    Bias bias;
  };
  constexpr Case kCases[] = {
      {"causal", [](i64 row, i64 key) { return key > row ? -kInfinity : 0; }},
      {"the first chunks are masked", [](i64, i64 key) { return key < 800 ? -kInfinity : 0; }},
      {"a row is all masked", [](i64 row, i64) { return row % 3 == 0 ? -kInfinity : 0; }},
      {"the lowest float is not -inf", [](i64 row, i64 key) { return key >= row ? -3.4e38F : 0; }},
      {"a late score dwarfs the rest", [](i64, i64 key) { return key == 850 ? 3e38F : 0; }},
      {"NaN", [](i64 row, i64 key) { return key == row * 200 ? NAN : 0; }},
      {"infinity", [](i64 row, i64 key) { return key == row * 200 ? kInfinity : 0; }},
  };
  for (const auto& [why, bias] : kCases) {
    SCOPED_TRACE(why);
    for (const OpenAttention& shape : {heads(1, 9, 901, 8, 12), heads(2, 1, 901, 8, 12)}) {
      check<false>(shape, shape, bias);
      check<true>(shape, shape, bias);
    }
  }
}

}  // namespace
}  // namespace om2::kernels::test
