// Softmax and the norms, over the rows of a matrix.
//   shape                         has .rows and .cols; either may be zero
//   source(row)(col, lanes)       gives the input, once per vector; unused lanes may hold anything
//   sink(row)(col, value, lanes)  takes the normalised values, after the row's last call of source
#pragma once

#include "kernels/call.h"
#include "kernels/math.h"

namespace om2::kernels {
namespace normalise {

/// Calls `step(values, output)` for each row, with the row in scratch memory and padded to whole
/// vectors with `padding`. `output(finish)` gives the sink `finish(vector)` for each vector there.
OM2_INLINE void for_rows(Call call, auto shape, i64 cycles_per_vector, float padding,
                         const auto& source, const auto& sink, auto step) {
  if (shape.rows == 0 || shape.cols == 0) return;
  const i64 vectors = ceil_div(shape.cols, kLanes);
  parallel(call, shape.rows, 40 + vectors * cycles_per_vector, vectors * i64{sizeof(Vec)},
           [=](i64 begin, i64 end, void* scratch) {
             auto* values = static_cast<float*>(scratch);
             for (i64 row = begin; row < end; ++row) {
               auto read = source(row);
               for_vectors(0, shape.cols, [&](i64 col, auto lanes) {
                 const Vec x = read(col, lanes);
                 store(values + col,
                       lanes.count == kLanes ? x : select(lanes_in_use(lanes), x, splat(padding)));
               });
               step(values, [&](auto finish) {
                 auto write = sink(row);
                 for_vectors(0, shape.cols, [&](i64 col, auto lanes) {
                   write(col, finish(load(values + col)), lanes);
                 });
               });
             }
           });
}

/// Combines `term(col)` for the vectors of a padded row. Short chains overlap in the CPU, and lose
/// less to rounding than one long chain.
template <Vec (*kCombine)(Vec, Vec)>
OM2_INLINE float combine(i64 cols, float identity, auto term) {
  constexpr i64 kChain = 16 * i64{kLanes};
  Vec total = splat(identity);
  for (i64 outer = 0; outer < cols; outer += 16 * kChain) {
    Vec group = splat(identity);
    for (i64 first = outer; first < lesser(outer + 16 * kChain, cols); first += kChain) {
      Vec chain = splat(identity);
      for (i64 col = first; col < lesser(first + kChain, cols); col += kLanes) {
        chain = kCombine(chain, term(col));
      }
      group = kCombine(group, chain);
    }
    total = kCombine(total, group);
  }
  return reduce_lanes<kCombine>(total);
}

OM2_INLINE float sum(i64 cols, auto term) { return combine<add>(cols, 0, term); }

/// Passes over NaN, which reaches the sum of exponentials anyway.
OM2_INLINE float largest(const float* values, i64 cols) {
  return combine<at_least>(cols, -kInfinity, [=](i64 col) { return load(values + col); });
}

OM2_INLINE float inverse_deviation(float sum_of_squares, i64 cols, float epsilon) {
  return 1 / sqrt(sum_of_squares / static_cast<float>(cols) + epsilon);
}

}  // namespace normalise

/// A row of nothing but -infinity gives NaN.
void softmax(Call call, auto shape, const auto& source, const auto& sink) {
  normalise::for_rows(call, shape, 10, -kInfinity, source, sink, [=](float* values, auto output) {
    const float peak = normalise::largest(values, shape.cols);
    const float scale = 1 / normalise::sum(shape.cols, [=](i64 col) {
                          const Vec weight = exp_nonpositive(load(values + col) - peak);
                          store(values + col, weight);
                          return weight;
                        });
    output([=](Vec weight) { return weight * scale; });
  });
}

void log_softmax(Call call, auto shape, const auto& source, const auto& sink) {
  normalise::for_rows(call, shape, 10, -kInfinity, source, sink, [=](float* values, auto output) {
    const float peak = normalise::largest(values, shape.cols);
    // The peak's own weight of 1 stays out of the sum, or it would swallow the small ones.
    const auto gap = [=](i64 col) { return load(values + col) - peak; };
    const float peaks = normalise::sum(
        shape.cols, [=](i64 col) { return select(gap(col) == 0, splat(1.0F), Vec{}); });
    const float others = normalise::sum(shape.cols, [=](i64 col) {
      return select(gap(col) == 0, Vec{}, exp_nonpositive(gap(col)));
    });
    const float shift = log1p(others + (peaks - 1));
    output([=](Vec x) { return x - peak - shift; });
  });
}

/// (x - mean) / sqrt(variance + epsilon).
void layer_norm(Call call, auto shape, float epsilon, const auto& source, const auto& sink) {
  normalise::for_rows(call, shape, 6, 0, source, sink, [=](float* values, auto output) {
    const float mean = normalise::sum(shape.cols, [=](i64 col) { return load(values + col); }) /
                       static_cast<float>(shape.cols);
    // The padding must add nothing to the variance.
    if (const SomeLanes tail{static_cast<int>(shape.cols % kLanes)}; tail.count != 0) {
      float* last = values + shape.cols - tail.count;
      store(last, select(lanes_in_use(tail), load(last), splat(mean)));
    }
    const float squares = normalise::sum(shape.cols, [=](i64 col) {
      const Vec deviation = load(values + col) - mean;
      return deviation * deviation;
    });
    const float scale = normalise::inverse_deviation(squares, shape.cols, epsilon);
    output([=](Vec x) { return (x - mean) * scale; });
  });
}

/// x / sqrt(mean of squares + epsilon).
void rms_norm(Call call, auto shape, float epsilon, const auto& source, const auto& sink) {
  normalise::for_rows(call, shape, 4, 0, source, sink, [=](float* values, auto output) {
    const float squares = normalise::sum(
        shape.cols, [=](i64 col) { return load(values + col) * load(values + col); });
    const float scale = normalise::inverse_deviation(squares, shape.cols, epsilon);
    output([=](Vec x) { return x * scale; });
  });
}

}  // namespace om2::kernels
