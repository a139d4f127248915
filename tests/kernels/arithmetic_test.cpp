#include "kernels/arithmetic.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>

namespace om2::kernels {
namespace {

constexpr float kSpecials[] = {
    0.0F, -0.0F,          0.3F,        -0.3F,  0.5F,   -0.5F,    1.5F,      -2.5F,
    3.0F, 0x1p23F - 0.5F, 0x1p23F + 1, -1e30F, 1e-45F, INFINITY, -INFINITY, NAN};

bool identical(float a, float b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

TEST(Arithmetic, VectorsAgreeWithScalars) {
  struct Unary {
    const char* name;
    float (*scalar)(float);
    Vec (*vector)(Vec);
  };
  const Unary unaries[] = {{"floor", floor, floor}, {"ceil", ceil, ceil}, {"round", round, round},
                           {"trunc", trunc, trunc}, {"abs", abs, abs},    {"sign", sign, sign},
                           {"sqrt", sqrt, sqrt}};
  struct Binary {
    const char* name;
    float (*scalar)(float, float);
    Vec (*vector)(Vec, Vec);
  };
  const Binary binaries[] = {
      {"min", min, min}, {"max", max, max}, {"rem", rem, rem}, {"pow", pow, pow}};
  for (const float a : kSpecials) {
    for (const auto& [name, scalar, vector] : unaries) {
      EXPECT_TRUE(identical(vector(splat(a))[kLanes - 1], scalar(a))) << name << ' ' << a;
    }
    for (const float b : kSpecials) {
      for (const auto& [name, scalar, vector] : binaries) {
        EXPECT_TRUE(identical(vector(splat(a), splat(b))[kLanes - 1], scalar(a, b)))
            << name << ' ' << a << ' ' << b;
      }
    }
    EXPECT_TRUE(is_nan(min(a, NAN)) && is_nan(min(NAN, a)) && is_nan(max(a, NAN)) &&
                is_nan(max(NAN, a)));
  }
  EXPECT_EQ(round(-2.5F), -2.0F);
}

TEST(Arithmetic, IntegersHaveAResultForEveryInput) {
  const std::pair<i64, i64> cases[] = {
      {add(INT32_MAX, 1), INT32_MIN},
      {mul<u16>(65535, 65535), 1},
      {neg(INT64_MIN), INT64_MIN},
      {abs<i8>(-128), -128},
      {div(-7, 2), -3},
      {div(7, 0), 0},
      {div(INT32_MIN, -1), INT32_MIN},
      {div<u8>(254, 255), 0},
      {rem(-7, 2), -1},
      {rem(7, 0), 0},
      {rem<i64>(INT64_MIN, -1), 0},
      {rem<u8>(254, 255), 254},
      {pow<i64>(3, 39), 4052555153018976267},
      {pow(2, 32), 0},
      {pow(2, -1), 0},
      {pow(-1, -3), -1},
      {pow(0, 0), 1},
      {sign<i8>(-5), -1},
      {sign<u8>(200), 1},
      {shift_left<u8>(3, 7), 128},
      {shift_left(1, 32), 0},
      {shift_left(1, -1), 0},
      {shift_right(-8, 1), -4},
      {shift_right(-8, 99), -1},
      {shift_right<u32>(~0U, 32), 0},
      {sqrt(INT64_MAX), 3037000499},
      {bit_not<u8>(1), 254},
      {bit_not(true), 0},
      {max(false, true), 1},
  };
  for (const auto& row : cases) EXPECT_EQ(row.first, row.second) << "case " << &row - cases;
}

TEST(Arithmetic, ReductionsSeeEveryLane) {
  for (int lane = 0; lane < kLanes; ++lane) {
    Vec x = splat(1.0F);
    x[lane] = 3;
    EXPECT_EQ(reduce_add(x), kLanes + 2);
    EXPECT_EQ(reduce_mul(x), 3);
    EXPECT_EQ(reduce_max(x), 3);
    EXPECT_EQ(reduce_min(-x), -3);
    x[lane] = NAN;
    EXPECT_TRUE(is_nan(reduce_max(x)) && is_nan(reduce_min(x)));
  }
}

}  // namespace
}  // namespace om2::kernels
