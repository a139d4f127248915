// The scalar operations of generated code, for every number type and for vectors. The compiler
// evaluates constants with the same functions, so each is defined for every input.
#pragma once

#include "kernels/vec.h"

namespace om2::kernels {

template <class T>
concept Float = __is_same(T, float) || __is_same(T, double);

/// The integer types and bool: what can be added to a pointer.
template <class T>
concept Integer = requires(const char* pointer, T value) {
  pointer + value;
};

template <class T>
concept Scalar = Float<T> || Integer<T>;

template <class T>
concept Real = Float<T> || __is_same(T, Vec);

template <Integer T>
constexpr bool kSigned = static_cast<T>(-1) < T{};

/// Unsigned, so that arithmetic on a float's bits may wrap.
using Bits = u32 __attribute__((vector_size(kLanes * 4)));

OM2_INLINE Bits bits_in(Vec x) { return __builtin_bit_cast(Bits, x); }
OM2_INLINE Vec with_bits(Bits bits) { return __builtin_bit_cast(Vec, bits); }

// ---- Comparing and choosing. ----

template <Scalar T>
OM2_INLINE bool less(T a, T b) {
  return a < b;
}
template <Scalar T>
OM2_INLINE bool less_equal(T a, T b) {
  return a <= b;
}
template <Scalar T>
OM2_INLINE bool equal(T a, T b) {
  return a == b;
}
template <Scalar T>
OM2_INLINE bool is_nan(T x) {
  return !equal(x, x);
}
template <Scalar T>
OM2_INLINE T select(bool condition, T a, T b) {
  return condition ? a : b;
}

OM2_INLINE Mask less(Vec a, Vec b) { return a < b; }
OM2_INLINE Mask less_equal(Vec a, Vec b) { return a <= b; }
OM2_INLINE Mask equal(Vec a, Vec b) { return a == b; }
OM2_INLINE Mask is_nan(Vec x) { return x != x; }  // NOLINT(misc-redundant-expression)
OM2_INLINE Vec select(Mask condition, Vec a, Vec b) { return condition ? a : b; }

OM2_INLINE Mask less(Mask a, Mask b) { return ~a & b; }
OM2_INLINE Mask less_equal(Mask a, Mask b) { return ~a | b; }
OM2_INLINE Mask equal(Mask a, Mask b) { return a == b; }
OM2_INLINE Mask select(Mask condition, Mask a, Mask b) { return condition ? a : b; }

/// x, or `bound` where that is greater. One instruction; a NaN in x stays, one in `bound` is lost.
OM2_INLINE Vec at_least(Vec x, Vec bound) {
#if defined(OM2_AVX512) && !defined(__clang__)
  return __builtin_ia32_maxps512_mask(bound, x, x, 0xFFFF, 4 /* the current rounding mode */);
#elif defined(OM2_AVX2)
  return __builtin_ia32_maxps256(bound, x);
#else
  return bound > x ? bound : x;
#endif
}

OM2_INLINE Vec at_most(Vec x, Vec bound) {
#if defined(OM2_AVX512) && !defined(__clang__)
  return __builtin_ia32_minps512_mask(bound, x, x, 0xFFFF, 4 /* the current rounding mode */);
#elif defined(OM2_AVX2)
  return __builtin_ia32_minps256(bound, x);
#else
  return bound < x ? bound : x;
#endif
}

/// NaN if either is. Cheapest with a constant as the second operand.
template <Scalar T>
OM2_INLINE T min(T a, T b) {
  return is_nan(b) || b < a ? b : a;
}
template <Scalar T>
OM2_INLINE T max(T a, T b) {
  return is_nan(b) || b > a ? b : a;
}

OM2_INLINE Vec min(Vec a, Vec b) { return select(is_nan(b), b, at_most(a, b)); }
OM2_INLINE Vec max(Vec a, Vec b) { return select(is_nan(b), b, at_least(a, b)); }
OM2_INLINE Mask min(Mask a, Mask b) { return a & b; }
OM2_INLINE Mask max(Mask a, Mask b) { return a | b; }

// ---- Bits. ----

template <Integer T>
OM2_INLINE T bit_and(T a, T b) {
  return static_cast<T>(a & b);
}
template <Integer T>
OM2_INLINE T bit_or(T a, T b) {
  return static_cast<T>(a | b);
}
template <Integer T>
OM2_INLINE T bit_xor(T a, T b) {
  return static_cast<T>(a ^ b);
}
template <Integer T>
OM2_INLINE T bit_not(T x) {
  return static_cast<T>(~x);
}

OM2_INLINE bool bit_not(bool x) { return !x; }
OM2_INLINE Mask bit_and(Mask a, Mask b) { return a & b; }
OM2_INLINE Mask bit_or(Mask a, Mask b) { return a | b; }
OM2_INLINE Mask bit_xor(Mask a, Mask b) { return a ^ b; }
OM2_INLINE Mask bit_not(Mask x) { return ~x; }

/// A count that is negative, or not less than the width, shifts every bit out.
template <Integer T>
OM2_INLINE T shift_left(T x, T count) {
  return static_cast<u64>(count) < 8 * sizeof(T) ? static_cast<T>(static_cast<u64>(x) << count)
                                                 : T{};
}

template <Integer T>
OM2_INLINE T shift_right(T x, T count) {
  if (static_cast<u64>(count) < 8 * sizeof(T)) return static_cast<T>(x >> count);
  return static_cast<T>(less(x, T{}) ? -1 : 0);
}

// ---- Integers wrap. ----

template <Integer T>
OM2_INLINE T add(T a, T b) {
  return static_cast<T>(static_cast<u64>(a) + static_cast<u64>(b));
}
template <Integer T>
OM2_INLINE T sub(T a, T b) {
  return static_cast<T>(static_cast<u64>(a) - static_cast<u64>(b));
}
template <Integer T>
OM2_INLINE T mul(T a, T b) {
  const u64 product = static_cast<u64>(a) * static_cast<u64>(b);
  return static_cast<T>(product);
}
template <Integer T>
OM2_INLINE T neg(T x) {
  return sub(T{}, x);
}
template <Integer T>
OM2_INLINE T abs(T x) {
  return less(x, T{}) ? neg(x) : x;
}

/// Truncates. Division by zero gives zero.
template <Integer T>
OM2_INLINE T div(T a, T b) {
  if (b == 0) return 0;
  return kSigned<T> && b == static_cast<T>(-1) ? neg(a) : static_cast<T>(a / b);
}

/// Has the sign of `a`. Division by zero gives zero.
template <Integer T>
OM2_INLINE T rem(T a, T b) {
  return b == 0 || (kSigned<T> && b == static_cast<T>(-1)) ? T{} : static_cast<T>(a % b);
}

/// A negative power truncates as div does.
template <Integer T>
inline T pow(T base, T exponent) {
  T power = 1;
  if (less(exponent, T{})) base = div(power, base);
  for (auto rest = static_cast<u64>(exponent); rest != 0; rest >>= 1) {
    if ((rest & 1) != 0) power = mul(power, base);
    base = mul(base, base);
  }
  return power;
}

template <Integer T>
OM2_INLINE T floor(T x) {
  return x;
}
template <Integer T>
OM2_INLINE T ceil(T x) {
  return x;
}
template <Integer T>
OM2_INLINE T round(T x) {
  return x;
}
template <Integer T>
OM2_INLINE T trunc(T x) {
  return x;
}

/// Rounds down. Zero for a negative number.
template <Integer T>
inline T sqrt(T x) {
  if (less(x, T{})) return 0;
  u64 root = 0;
  for (u64 bit = u64{1} << 31; bit != 0; bit >>= 1) {
    if ((root + bit) * (root + bit) <= static_cast<u64>(x)) root += bit;
  }
  return static_cast<T>(root);
}

// ---- Floats. ----

template <Real T>
OM2_INLINE T add(T a, T b) {
  return a + b;
}
template <Real T>
OM2_INLINE T sub(T a, T b) {
  return a - b;
}
template <Real T>
OM2_INLINE T mul(T a, T b) {
  return a * b;
}
template <Real T>
OM2_INLINE T div(T a, T b) {
  return a / b;
}
template <Real T>
OM2_INLINE T neg(T x) {
  return -x;
}

/// Zeros and NaN stay as they are.
template <Scalar T>
OM2_INLINE T sign(T x) {
  return less(T{}, x) ? T{1} : less(x, T{}) ? static_cast<T>(-1) : x;
}

OM2_INLINE float abs(float x) { return __builtin_fabsf(x); }
OM2_INLINE float floor(float x) { return __builtin_floorf(x); }
OM2_INLINE float ceil(float x) { return __builtin_ceilf(x); }
OM2_INLINE float round(float x) { return __builtin_rintf(x); }
OM2_INLINE float trunc(float x) { return __builtin_truncf(x); }
OM2_INLINE float sqrt(float x) { return __builtin_sqrtf(x); }
OM2_INLINE float rem(float a, float b) { return __builtin_fmodf(a, b); }
OM2_INLINE float pow(float base, float exponent) { return __builtin_powf(base, exponent); }

OM2_INLINE double abs(double x) { return __builtin_fabs(x); }
OM2_INLINE double floor(double x) { return __builtin_floor(x); }
OM2_INLINE double ceil(double x) { return __builtin_ceil(x); }
OM2_INLINE double round(double x) { return __builtin_rint(x); }
OM2_INLINE double trunc(double x) { return __builtin_trunc(x); }
OM2_INLINE double sqrt(double x) { return __builtin_sqrt(x); }
OM2_INLINE double rem(double a, double b) { return __builtin_fmod(a, b); }
OM2_INLINE double pow(double base, double exponent) { return __builtin_pow(base, exponent); }

constexpr u32 kSignBit = 0x80000000;

OM2_INLINE Vec abs(Vec x) { return with_bits(bits_in(x) & ~kSignBit); }

OM2_INLINE Vec copy_sign(Vec magnitude, Vec x) {
  return with_bits(bits_in(abs(magnitude)) | (bits_in(x) & kSignBit));
}

OM2_INLINE Vec sign(Vec x) { return select(abs(x) > 0, copy_sign(splat(1.0F), x), x); }

/// Half to even.
OM2_INLINE Vec round(Vec x) {
#if defined(OM2_AVX2)
  return __builtin_ia32_roundps256(x, 8 /* to nearest, quietly */);
#else
  constexpr float kWhole = 0x1p23F;  // From here up, floats have no fraction.
  return select(abs(x) < kWhole, copy_sign(abs(x) + kWhole - kWhole, x), x);
#endif
}

OM2_INLINE Vec floor(Vec x) { return select(round(x) > x, round(x) - 1, round(x)); }
OM2_INLINE Vec ceil(Vec x) { return -floor(-x); }
OM2_INLINE Vec trunc(Vec x) { return copy_sign(floor(abs(x)), x); }

OM2_INLINE Vec sqrt(Vec x) {
#if defined(OM2_AVX512) || defined(OM2_AVX2)
  asm("vsqrtps %0, %0" : "+v"(x));
#else
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = sqrt(x[lane]);
#endif
  return x;
}

inline Vec rem(Vec a, Vec b) {
  for (int lane = 0; lane < kLanes; ++lane) a[lane] = rem(a[lane], b[lane]);
  return a;
}

inline Vec pow(Vec base, Vec exponent) {
  for (int lane = 0; lane < kLanes; ++lane) base[lane] = pow(base[lane], exponent[lane]);
  return base;
}

// ---- Across the lanes. ----

/// Lane i of the result is lane i ^ kDistance of x.
template <int kDistance>
OM2_INLINE Vec swap_lanes(Vec x) {
#if defined(__clang__)
  Vec swapped{};
  for (int lane = 0; lane < kLanes; ++lane) swapped[lane] = x[lane ^ kDistance];
  return swapped;
#else
  return __builtin_shuffle(x, lane_numbers() ^ kDistance);
#endif
}

/// Combines the two halves of x, then the halves of that, and so on.
template <Vec (*kCombine)(Vec, Vec), int kHalf = kLanes / 2>
OM2_INLINE float reduce_lanes(Vec x) {
  if constexpr (kHalf == 0) {
    return x[0];
  } else {
    return reduce_lanes<kCombine, kHalf / 2>(kCombine(x, swap_lanes<kHalf>(x)));
  }
}

OM2_INLINE float reduce_add(Vec x) { return reduce_lanes<add<Vec>>(x); }
OM2_INLINE float reduce_mul(Vec x) { return reduce_lanes<mul<Vec>>(x); }
OM2_INLINE float reduce_min(Vec x) { return reduce_lanes<min>(x); }
OM2_INLINE float reduce_max(Vec x) { return reduce_lanes<max>(x); }

}  // namespace om2::kernels
