// Transcendental functions of float, double and Vec. Those on the hot path of real models are
// vector code, with polynomials from scripts/fit_polynomials.py; the rest go to libm.
#pragma once

#include "kernels/arithmetic.h"

namespace om2::kernels {

constexpr float kInfinity = __builtin_inff();

/// The coefficients begin with the highest power's.
OM2_INLINE Vec polynomial(Vec x, float highest, auto... lower) {
  Vec sum = splat(highest);
  ((sum = multiply_add(sum, x, splat(lower))), ...);
  return sum;
}

namespace exponential {

/// Adding this rounds a small number n to an integer, and leaves n + 127 in the low bits.
constexpr float kRounder = 0x1.8p23F + 127;
constexpr float kLog2E = 1.442695F;
// Few enough bits in the first part that its product with any exponent is exact.
constexpr float kLn2High = 0.693359375F;
constexpr float kLn2Low = -2.1219444e-4F;

/// 2^n, given n + 127 in the low bits. For n = -127 it is zero.
OM2_INLINE Vec power_of_two(Bits biased) { return with_bits(biased << 23); }

/// x - n ln 2.
OM2_INLINE Vec reduced(Vec x, Vec n) {
  return multiply_add(n, splat(-kLn2Low), multiply_add(n, splat(-kLn2High), x));
}

/// e^r, for |r| up to ln(2) / 2.
OM2_INLINE Vec near_zero(Vec r) {
  return polynomial(r, 0.008290315F, 0.04189793F, 0.16667636F, 0.4999915F, 0.9999997F, 1.0F);
}

/// 2^x, for x from -127.5 to 127.5. Zero below -126.5.
OM2_INLINE Vec base_two(Vec x) {
  const Vec rounded = x + kRounder;
  return power_of_two(bits_in(rounded)) * polynomial(x - (rounded - kRounder), 0.0013264727F,
                                                     0.009671513F, 0.055507336F, 0.24022242F,
                                                     0.693147F, 1.0F);
}

}  // namespace exponential

/// A cheaper exp for x <= 0 (or NaN), as in softmax. Results under 2^-126.5 are zero.
OM2_INLINE Vec exp_nonpositive(Vec x) {
  using namespace exponential;
  x = at_least(x, splat(-88.0F));
  const Vec rounded = multiply_add(x, splat(kLog2E), splat(kRounder));
  return near_zero(reduced(x, rounded - kRounder)) * power_of_two(bits_in(rounded));
}

OM2_INLINE Vec exp(Vec x) {
  using namespace exponential;
  // 2^n is applied in two halves, to reach subnormals and infinity. At the lower bound both are
  // zero, so that masked scores do not pay for an underflow.
  x = at_most(at_least(x, splat(-176.0F)), splat(89.0F));
  const Vec rounded = multiply_add(x, splat(kLog2E), splat(kRounder + 127));
  const Bits half = bits_in(rounded) >> 1;
  return near_zero(reduced(x, rounded - (kRounder + 127))) * power_of_two(half) *
         power_of_two(bits_in(rounded) - half);
}

OM2_INLINE Vec log(Vec x) {
  using namespace exponential;
  // x = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2.
  constexpr u32 kRootOfHalf = 0x3F3504F3;
  const Mask subnormal = x < 0x1p-126F;
  const Bits offset = bits_in(select(subnormal, x * 0x1p23F, x)) - kRootOfHalf;
  const Mask exponent = (__builtin_bit_cast(Mask, offset) >> 23) - (subnormal & 23);
  const Vec n = __builtin_convertvector(exponent, Vec);
  const Vec f = with_bits((offset & 0x7FFFFF) + kRootOfHalf) - 1;
  const Vec curve = polynomial(f, 0.089795284F, -0.1442688F, 0.14883684F, -0.16551788F, 0.19963478F,
                               -0.25002584F, 0.33333933F, -0.49999982F);
  const Vec small = multiply_add(f * f, curve, n * kLn2Low) + f;
  const Vec finite = select(x < kInfinity, multiply_add(n, splat(kLn2High), small), x);
  return select(x > 0, finite, select(x == 0, splat(-kInfinity), splat(__builtin_nanf(""))));
}

OM2_INLINE Vec tanh(Vec x) {
  using namespace exponential;
  // Through e^y - 1 rather than e^y, which would cancel near zero.
  const Vec y = at_most(abs(x), splat(10.0F)) * -2;
  const Vec rounded = multiply_add(y, splat(kLog2E), splat(kRounder));
  const Vec r = reduced(y, rounded - kRounder);
  const Vec scale = power_of_two(bits_in(rounded));
  const Vec curve = polynomial(r, 0.0013946439F, 0.008366577F, 0.04166628F, 0.16666543F, 0.5F);
  const Vec less_one = multiply_add(multiply_add(r * r, curve, r), scale, scale - 1);
  return copy_sign(less_one / (less_one + 2), x);
}

OM2_INLINE Vec erf(Vec x) {
  const Vec a = at_most(abs(x), splat(4.0F));
  const Vec near = polynomial(a * a, 7.889123e-05F, -0.0008020842F, 0.0051895357F, -0.026854444F,
                              0.112836F, -0.37612626F, 0.12837917F);
  const Vec log2_erfc = polynomial(a, 0.00026772672F, -0.004240957F, 0.031458426F, -0.1486515F,
                                   -0.92076504F, -1.625975F, -0.0005103091F);
  return copy_sign(select(a < 1, multiply_add(near, a, a), 1 - exponential::base_two(log2_erfc)),
                   x);
}

OM2_INLINE Vec sigmoid(Vec x) {
  const Vec e = exp_nonpositive(-abs(x));
  return select(x < 0, e, splat(1.0F)) / (e + 1);
}

/// x Phi(x) = max(x, 0) - |x| Phi(-|x|). Below x = -2, where the result fades, its relative error
/// grows (3e-5 at -4); the absolute error does not.
OM2_INLINE Vec gelu(Vec x) {
  const Vec a = at_most(abs(x), splat(13.07F));  // Where log2_tail is -127, which gives zero.
  const Vec log2_tail =
      polynomial(a, 5.3662948e-08F, -1.7419039e-06F, 2.0182868e-05F, -8.068289e-05F,
                 -0.00041665434F, 0.007453133F, -0.052775472F, -0.4591169F, -1.151115F, -1.0F);
  return multiply_add(-a, exponential::base_two(log2_tail), at_least(x, Vec{}));
}

// A lone float goes through a vector, so that a result does not depend on the path it took.
inline float exp(float x) { return exp(splat(x))[0]; }
inline float log(float x) { return log(splat(x))[0]; }
inline float tanh(float x) { return tanh(splat(x))[0]; }
inline float erf(float x) { return erf(splat(x))[0]; }
inline float sigmoid(float x) { return sigmoid(splat(x))[0]; }
inline float gelu(float x) { return gelu(splat(x))[0]; }

inline double exp(double x) { return __builtin_exp(x); }
inline double log(double x) { return __builtin_log(x); }
inline double tanh(double x) { return __builtin_tanh(x); }
inline double erf(double x) { return __builtin_erf(x); }
inline double sigmoid(double x) { return (x < 0 ? exp(x) : 1) / (1 + exp(-abs(x))); }
inline double gelu(double x) {
  return x < -40 ? 0 : 0.5 * x * __builtin_erfc(x * -0.7071067811865476);
}

#define OM2_FROM_LIBM(name)                                            \
  inline float name(float x) { return __builtin_##name##f(x); }        \
  inline double name(double x) { return __builtin_##name(x); }         \
  inline Vec name(Vec x) {                                             \
    for (int lane = 0; lane < kLanes; ++lane) x[lane] = name(x[lane]); \
    return x;                                                          \
  }

OM2_FROM_LIBM(expm1)
OM2_FROM_LIBM(log1p)
OM2_FROM_LIBM(sin)
OM2_FROM_LIBM(cos)
OM2_FROM_LIBM(tan)
OM2_FROM_LIBM(asin)
OM2_FROM_LIBM(acos)
OM2_FROM_LIBM(atan)
OM2_FROM_LIBM(sinh)
OM2_FROM_LIBM(cosh)
OM2_FROM_LIBM(asinh)
OM2_FROM_LIBM(acosh)
OM2_FROM_LIBM(atanh)

#undef OM2_FROM_LIBM

}  // namespace om2::kernels
