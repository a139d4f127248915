#include "kernels/math.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

namespace om2::kernels {
namespace {

struct Function {
  const char* name;
  Vec (*vector)(Vec);
  float (*scalar)(float);
  double (*exact)(double);  // libm's.
  double ulps;
  double floor = 0;  // An absolute error that is always allowed.
};

constexpr Function kFunctions[] = {
    {"exp", exp, exp, exp, 3},
    {"log", log, log, log, 2},
    {"tanh", tanh, tanh, tanh, 3},
    {"erf", erf, erf, erf, 2},
    {"sigmoid", sigmoid, sigmoid, sigmoid, 4, 0x1p-126},
    {"gelu", gelu, gelu, gelu, 16, 1e-7},
    {"sin", sin, sin, sin, 1},
};

double ulp_at(double x) { return std::ldexp(1.0, std::max(std::ilogb(x), -126) - 23); }

void expect_accurate(const Function& function, float x) {
  const float got = function.vector(splat(x))[kLanes - 1];
  const double exact = function.exact(x);
  const auto rounded = static_cast<float>(exact);
  const bool accurate =
      std::isfinite(rounded)
          ? std::abs(got - exact) <= std::max(function.ulps * ulp_at(exact), function.floor)
          : got == rounded || (is_nan(got) && is_nan(rounded));
  ASSERT_TRUE(accurate && (is_nan(got) || got == function.scalar(x)))
      << function.name << '(' << x << ") = " << got << ", not " << exact;
}

TEST(Math, IsAccurateOverAllFloats) {
  for (const Function& function : kFunctions) {
    for (u64 bits = 0; bits >> 32 == 0 && !HasFailure(); bits += 20'011) {
      expect_accurate(function, std::bit_cast<float>(static_cast<u32>(bits)));
    }
    // Where exp overflows and underflows.
    for (const float x :
         {88.72283F, 88.72284F, -87.4F, -103.2F, -104.0F, -0.0F, 1.0F, INFINITY, -INFINITY}) {
      expect_accurate(function, x);
    }
  }
}

TEST(Math, ReachesItsLimitsExactly) {
  const std::pair<float, float> cases[] = {
      {exp(-INFINITY), 0},
      {exp(0.0F), 1},
      {log(1.0F), 0},
      {tanh(20.0F), 1},
      {erf(-5.0F), -1},
      {sigmoid(-INFINITY), 0},
      {sigmoid(0.0F), 0.5F},
      {sigmoid(30.0F), 1},
      {gelu(0.0F), 0},
      {gelu(-14.0F), 0},
      {gelu(-3e38F), 0},
      {gelu(10.0F), 10},
      {exp_nonpositive(splat(-INFINITY))[0], 0},
  };
  for (const auto& row : cases) EXPECT_EQ(row.first, row.second) << "case " << &row - cases;
}

TEST(Math, GeluKeepsItsRelativeAccuracyNearZeroAndInTheTail) {
  for (const float x : {1e-30F, -1e-30F, -1e-4F, -0.5F})
    EXPECT_NEAR(gelu(x) / gelu(double{x}), 1, 1e-6);
  EXPECT_NEAR(gelu(-4.0F) / -1.26684967e-4, 1, 1e-4);
}

}  // namespace
}  // namespace om2::kernels
