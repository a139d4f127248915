// The discrete Fourier transform of any length, in O(n log n) and in double precision.
#pragma once

#include "kernels/call.h"
#include "kernels/elements.h"
#include "kernels/math.h"

namespace om2::kernels {

struct Complex {
  double re;
  double im;

  /// exp(i * pi * numerator / denominator).
  static Complex turned(i64 numerator, i64 denominator) {
    const double angle =
        3.141592653589793 * static_cast<double>(numerator) / static_cast<double>(denominator);
    return {cos(angle), sin(angle)};
  }
  Complex conjugate() const { return {re, -im}; }
  Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  Complex operator*(Complex z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
};

/// A length that is no power of two becomes a convolution whose length is one (Bluestein).
class FourierPlan {
 public:
  explicit FourierPlan(i64 length) : length_(length) {
    const i64 least = (length & (length - 1)) == 0 ? length : 2 * length - 1;
    while (size_ < least) size_ *= 2;
  }

  /// How many numbers `transform` works on, and how many `prepare` needs room for.
  i64 size() const { return size_; }
  i64 table_size() const { return 2 * size_ + length_; }

  void prepare(Complex* tables) {
    roots_ = tables;
    response_ = tables + size_;
    chirp_ = tables + 2 * size_;
    for (i64 half = 1; half < size_; half *= 2) {
      for (i64 k = 0; k < half; ++k) roots_[half + k] = Complex::turned(-k, half);
    }
    if (size_ == length_) return;
    for (i64 k = 0; k < size_; ++k) response_[k] = {};
    const Complex scale{1 / static_cast<double>(size_), 0};
    for (i64 k = 0; k < length_; ++k) {
      chirp_[k] = Complex::turned(-(k * k % (2 * length_)), length_);
      response_[k] = response_[(size_ - k) % size_] = chirp_[k].conjugate() * scale;
    }
    into_reversed_order(response_);
  }

  void transform(Complex* x) const {
    if (size_ == length_) {
      into_reversed_order(x);
      reverse_order(x);
      return;
    }
    for (i64 k = 0; k < size_; ++k) x[k] = k < length_ ? x[k] * chirp_[k] : Complex{};
    into_reversed_order(x);
    for (i64 k = 0; k < size_; ++k) x[k] = x[k] * response_[k];
    back_from_reversed_order(x);
    for (i64 k = 0; k < length_; ++k) x[k] = x[k] * chirp_[k];
  }

 private:
  /// The transform of size(), with the bits of each bin's position reversed.
  void into_reversed_order(Complex* x) const {
    for (i64 half = size_ / 2; half > 0; half /= 2) {
      for (Complex* run = x; run < x + size_; run += 2 * half) {
        for (i64 k = 0; k < half; ++k) {
          const Complex difference = run[k] - run[half + k];
          run[k] = run[k] + run[half + k];
          run[half + k] = difference * roots_[half + k];
        }
      }
    }
  }

  /// Undoes that, but for a factor of size().
  void back_from_reversed_order(Complex* x) const {
    for (i64 half = 1; half < size_; half *= 2) {
      for (Complex* run = x; run < x + size_; run += 2 * half) {
        for (i64 k = 0; k < half; ++k) {
          const Complex turned = run[half + k] * roots_[half + k].conjugate();
          run[half + k] = run[k] - turned;
          run[k] = run[k] + turned;
        }
      }
    }
  }

  void reverse_order(Complex* x) const {
    for (i64 k = 1, reversed = 0; k < size_; ++k) {
      i64 bit = size_ / 2;
      for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
      reversed ^= bit;
      if (k >= reversed) continue;
      const Complex held = x[k];
      x[k] = x[reversed];
      x[reversed] = held;
    }
  }

  i64 length_;
  i64 size_ = 1;
  Complex* roots_ = nullptr;
  Complex* response_ = nullptr;
  Complex* chirp_ = nullptr;
};

/// y [rows, bins, 2] gets the leading bins of the transforms of x [rows, length, 2].
template <class T>
void fourier(Call call, const void* x, void* y, i64 rows, i64 length, i64 bins, i64 inverse) {
  if (rows == 0) return;
  FourierPlan plan(length);
  constexpr i64 kBytes = sizeof(Complex);
  void* tables = call->shared_scratch(call, plan.table_size() * kBytes);
  if (tables == nullptr) return;
  plan.prepare(static_cast<Complex*>(tables));
  // The inverse is the conjugate of the transform of the conjugate.
  const double sign = inverse != 0 ? -1 : 1;
  parallel(call, rows, 40 * plan.size(), plan.size() * kBytes,
           [=](i64 begin, i64 end, void* scratch) {
             auto* work = static_cast<Complex*>(scratch);
             for (i64 row = begin; row < end; ++row) {
               for (i64 k = 0, at = 2 * row * length; k < length; ++k, at += 2) {
                 work[k] = {T::read(x, at), sign * T::read(x, at + 1)};
               }
               plan.transform(work);
               for (i64 k = 0, at = 2 * row * bins; k < bins; ++k, at += 2) {
                 T::write(y, at, T::from(work[k].re));
                 T::write(y, at + 1, T::from(sign * work[k].im));
               }
             }
           });
}

}  // namespace om2::kernels
