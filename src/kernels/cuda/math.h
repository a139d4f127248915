// Transcendental functions, from CUDA's own library.
#pragma once

#include "kernels/scalar.h"

namespace om2::kernels {

constexpr float kInfinity = __builtin_inff();

#define OM2_FROM_LIBM(name)                                         \
  OM2_INLINE float name(float x) { return __builtin_##name##f(x); } \
  OM2_INLINE double name(double x) { return __builtin_##name(x); }

OM2_FROM_LIBM(exp)
OM2_FROM_LIBM(expm1)
OM2_FROM_LIBM(log)
OM2_FROM_LIBM(log1p)
OM2_FROM_LIBM(tanh)
OM2_FROM_LIBM(erf)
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

template <Float T>
OM2_INLINE T sigmoid(T x) {
  const T e = exp(-abs(x));
  return (x < 0 ? e : 1) / (1 + e);
}

/// Where the result fades, its relative error grows; the absolute error does not.
template <Float T>
OM2_INLINE T gelu(T x) {
  return x < -40 ? 0 : x * (T{0.5} + T{0.5} * erf(x * T(0.7071067811865476)));
}

}  // namespace om2::kernels
