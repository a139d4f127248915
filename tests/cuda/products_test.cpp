// The built-in kernels of om2/cuda_abi.h.
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <future>

#include "cuda/emulator/elements.h"
#include "cuda/product_trial.h"

namespace om2 {
namespace {

using emulator::index_in;

struct Types {
  const char* name;
  int64_t factor, result, tf32;
};

void PrintTo(const Types& types, std::ostream* out) { *out << types.name; }

constexpr Types kF32{"f32", OM2_FLOAT32, OM2_FLOAT32, 0};
constexpr Types kTf32{"tf32", OM2_FLOAT32, OM2_FLOAT32, 1};
constexpr Types kF16{"f16", OM2_FLOAT16, OM2_FLOAT16, 0};
constexpr Types kBf16{"bf16", OM2_BFLOAT16, OM2_BFLOAT16, 0};
constexpr Types kF16ToF32{"f16_to_f32", OM2_FLOAT16, OM2_FLOAT32, 0};
constexpr Types kBf16ToF32{"bf16_to_f32", OM2_BFLOAT16, OM2_FLOAT32, 0};

struct Epilogue {
  const char* name;
  float scale;
  bool bias, residual, relu;
};

constexpr Epilogue kBiasRelu{"bias, relu", 1, true, false, true};
constexpr Epilogue kEverything{"bias, residual, relu", 1, true, true, true};
constexpr Epilogue kCommonEpilogues[] = {{"bare", 1}, kBiasRelu, kEverything};
constexpr Epilogue kOtherEpilogues[] = {
    {"bias", 1, true, false, false},           {"residual", 1, false, true, false},
    {"relu", 1, false, false, true},           {"bias, residual", 1, true, true, false},
    {"residual, relu", 1, false, true, true},  {"scale", -0.3F},
    {"scale and all", 0.3F, true, true, true},
};

om2_cuda_product product_of(const Types& types, const Epilogue& epilogue) {
  return {types.factor,  types.result,      types.tf32,   std::bit_cast<uint32_t>(epilogue.scale),
          epilogue.bias, epilogue.residual, epilogue.relu};
}

struct MatmulCase {
  const char* why;
  int64_t batch, m, n, k;
  bool a_transposed, b_transposed;
  int64_t gap;                     // After each row, and after each matrix.
  std::array<int64_t, 5> offsets;  // Of result, a, b, bias and residual.
  bool one_a, one_b, one_residual;
  bool has_nan;
};

constexpr MatmulCase kMatmuls[] = {
    {"aligned", 1, 64, 96, 128},
    {"a transposed", 1, 64, 96, 40, true, false},
    {"b transposed", 1, 64, 96, 40, false, true},
    {"both transposed, odd", 1, 13, 7, 29, true, true},
    {"one row", 1, 1, 256, 192},
    {"one row, odd columns, b transposed", 1, 1, 1001, 64, false, true},
    {"one column", 1, 70, 1, 48},
    {"one element", 1, 1, 1, 1},
    {"a long sum, which is split", 1, 8, 16, 8192},
    {"a batch", 3, 16, 24, 32},
    {"a batch of rows", 5, 1, 24, 32},
    {.why = "aligned gaps", .batch = 3, .m = 16, .n = 24, .k = 32, .gap = 8},
    {.why = "odd gaps", .batch = 3, .m = 16, .n = 24, .k = 32, .gap = 1},
    {.why = "one a for all", .batch = 3, .m = 16, .n = 24, .k = 32, .one_a = true},
    {.why = "one b for all", .batch = 3, .m = 16, .n = 24, .k = 32, .one_b = true},
    {.why = "one residual for all", .batch = 3, .m = 16, .n = 24, .k = 32, .one_residual = true},
    {"an empty sum", 2, 5, 6, 0},
    {"no rows", 2, 0, 6, 4},
    {"no columns", 2, 5, 0, 4},
    {"no batch", 0, 5, 6, 4},
    // As "aligned", whose plan must not serve them.
    {.why = "result misaligned", .batch = 1, .m = 64, .n = 96, .k = 128, .offsets = {1}},
    {.why = "a misaligned", .batch = 1, .m = 64, .n = 96, .k = 128, .offsets = {0, 1}},
    {.why = "b misaligned", .batch = 1, .m = 64, .n = 96, .k = 128, .offsets = {0, 0, 2}},
    {.why = "bias misaligned", .batch = 1, .m = 64, .n = 96, .k = 128, .offsets = {0, 0, 0, 1}},
    {.why = "residual misaligned",
     .batch = 1,
     .m = 64,
     .n = 96,
     .k = 128,
     .offsets = {0, 0, 0, 0, 1}},
};

/// Lays out a batch of matrices, and gives them random values unless `blank`.
Elements matrices(const MatmulCase& shape, int64_t type, int64_t offset, om2_cuda_matrices& layout,
                  int64_t rows, int64_t columns, bool one, bool blank = false) {
  if (layout.transposed != 0) std::swap(rows, columns);
  layout.leading = columns + shape.gap;
  const int64_t size = rows * layout.leading + shape.gap;
  const int64_t count = one ? 1 : shape.batch;
  layout.batch_stride = one ? 0 : size;
  Elements elements(type, count * size, offset);
  for (int64_t i = 0; i < count * rows && !blank; ++i) {
    elements.fill(i / rows * size + i % rows * layout.leading, columns);
  }
  return elements;
}

Elements random_elements(int64_t type, int64_t count, int64_t offset = 0) {
  Elements elements(type, count, offset);
  elements.fill(0, count);
  return elements;
}

void check(DeviceQueue& queue, const Types& types, const Epilogue& epilogue, const MatmulCase& c) {
  SCOPED_TRACE(testing::Message() << "matmul, " << types.name << ", " << c.why << "; "
                                  << epilogue.name);
  om2_cuda_matmul task{product_of(types, epilogue), c.batch, c.m, c.n, c.k};
  task.a.transposed = c.a_transposed;
  task.b.transposed = c.b_transposed;
  ProductTrial trial{
      task.product,
      matrices(c, types.result, c.offsets[0], task.result, c.m, c.n, false, /*blank=*/true),
      matrices(c, types.factor, c.offsets[1], task.a, c.m, c.k, c.one_a),
      matrices(c, types.factor, c.offsets[2], task.b, c.k, c.n, c.one_b),
      random_elements(types.result, c.n, c.offsets[3]),
      matrices(c, types.result, c.offsets[4], task.residual, c.m, c.n, c.one_residual)};
  if (c.has_nan) trial.a.set(0, NAN);
  for (int64_t place = 0; place < c.batch * c.m * c.n; ++place) {
    const int64_t i = place / c.n / c.m;
    const int64_t row = place / c.n % c.m;
    const int64_t column = place % c.n;
    Sum sum;
    for (int64_t k = 0; k < c.k; ++k) {
      sum.add(trial.a[index_in(task.a, i, row, k)] * trial.b[index_in(task.b, i, k, column)]);
    }
    trial.expect(index_in(task.result, i, row, column), sum, column,
                 index_in(task.residual, i, row, column));
  }
  trial.check(queue, OM2_CUDA_MATMUL, task);
}

constexpr om2_cuda_window axis(int64_t input, int64_t taps, int64_t pad = 0, int64_t stride = 1,
                               int64_t dilation = 1) {
  return {input, (input + 2 * pad - dilation * (taps - 1) - 1) / stride + 1, taps, stride, dilation,
          pad};
}

struct ConvolutionCase {
  const char* why;
  int64_t batch, groups, in_channels, out_channels;
  om2_cuda_window w, h = axis(1, 1), d = axis(1, 1);
  bool has_nan;
};

constexpr ConvolutionCase kConvolutions[] = {
    {"3 by 3", 2, 1, 16, 32, axis(7, 3, 1), axis(6, 3, 1)},
    {"a stem", 1, 1, 8, 16, axis(16, 7, 3, 2), axis(15, 7, 3, 2)},
    {"1 by 1, strided", 2, 1, 32, 16, axis(8, 1, 0, 2), axis(7, 1, 0, 2)},
    {"many channels, few pixels", 1, 1, 256, 64, axis(2, 3, 1), axis(2, 3, 1)},
    {"odd channels, unlike axes", 2, 1, 3, 5, axis(9, 2, 0, 2), axis(7, 3, 1)},
    {"one channel", 1, 1, 1, 1, axis(9, 3), axis(7, 3)},
    {"dilated", 1, 1, 8, 8, axis(11, 3, 2, 1, 2), axis(12, 3, 0, 2, 3)},
    {"groups", 2, 4, 16, 32, axis(6, 3, 1), axis(5, 3, 1)},
    {"odd groups", 1, 3, 9, 6, axis(6, 3), axis(5, 2)},
    {"depthwise", 2, 24, 24, 24, axis(9, 3, 1, 2), axis(8, 3, 1, 2)},
    {"depthwise, doubling", 1, 5, 5, 10, axis(7, 5, 2), axis(6, 5, 2)},
    {"1-D", 2, 1, 8, 16, axis(33, 5, 2, 2)},
    {"3-D", 2, 1, 8, 8, axis(5, 3, 1), axis(4, 2), axis(6, 3, 1, 2)},
    {"3-D, groups, dilated", 1, 2, 6, 4, axis(5, 2, 0, 1, 2), axis(4, 2), axis(3, 3, 1)},
    {"one pixel", 3, 1, 16, 8, axis(1, 1)},
    {"padding wider than the taps", 1, 1, 8, 8, axis(4, 2, 3), axis(3, 1, 2)},
    {"no input channels", 1, 1, 0, 8, axis(4, 3, 1)},
    {"only padding", 1, 1, 8, 8, axis(0, 1, 1)},
    {"no batch", 0, 1, 8, 8, axis(4, 3)},
    {"no output channels", 1, 1, 8, 0, axis(4, 3)},
};

/// The coordinates of an index into a dense array.
std::array<int64_t, 5> unravel(int64_t index, std::array<int64_t, 5> extents) {
  for (int i = 4; i >= 0; --i) {
    const int64_t extent = std::exchange(extents[i], index % extents[i]);
    index /= extent;
  }
  return extents;
}

void check(DeviceQueue& queue, const Types& types, const Epilogue& epilogue,
           const ConvolutionCase& c) {
  SCOPED_TRACE(testing::Message() << "convolution, " << types.name << ", " << c.why << "; "
                                  << epilogue.name);
  const auto& [why, batch, groups, in_channels, out_channels, w, h, d, has_nan] = c;
  const om2_cuda_convolution task{
      product_of(types, epilogue), batch, groups, in_channels, out_channels, d, h, w};
  const int64_t depth = in_channels / groups;
  const int64_t terms = d.taps * h.taps * w.taps * depth;
  const int64_t outputs = batch * d.output * h.output * w.output * out_channels;
  ProductTrial trial{
      task.product,
      Elements(types.result, outputs),
      random_elements(types.factor, batch * d.input * h.input * w.input * in_channels),
      random_elements(types.factor, out_channels * terms),
      random_elements(types.result, out_channels),
      random_elements(types.result, outputs)};
  if (has_nan) trial.a.set(0, NAN);
  for (int64_t i = 0; i < outputs; ++i) {
    const auto out = unravel(i, {batch, d.output, h.output, w.output, out_channels});
    Sum sum;
    for (int64_t tap = 0; tap < d.taps * h.taps * w.taps; ++tap) {
      const auto taps = unravel(tap, {1, d.taps, h.taps, w.taps, 1});
      int64_t pixel = out[0];
      bool inside = true;
      for (int index = 1; const om2_cuda_window& window : {d, h, w}) {
        const int64_t at = out[index] * window.stride + taps[index] * window.dilation - window.pad;
        inside = inside && at >= 0 && at < window.input;
        pixel = pixel * window.input + at;
        ++index;
      }
      for (int64_t k = 0; inside && k < depth; ++k) {
        sum.add(trial.a[pixel * in_channels + out[4] / (out_channels / groups) * depth + k] *
                trial.b[out[4] * terms + tap * depth + k]);
      }
    }
    trial.expect(i, sum, out[4], i);
  }
  trial.check(queue, OM2_CUDA_CONVOLUTION, task);
}

class Products : public testing::TestWithParam<Types> {
 protected:
  /// Every case with the common epilogues, and the first with the others too.
  void check_table(const auto& cases) {
    for (const Epilogue& epilogue : kOtherEpilogues) check(*queue, GetParam(), epilogue, cases[0]);
    for (const auto& one : cases) {
      for (const Epilogue& epilogue : kCommonEpilogues) check(*queue, GetParam(), epilogue, one);
    }
  }

  void check_nan(auto one) {
    one.has_nan = true;
    check(*queue, GetParam(), kBiasRelu, one);
    check(*queue, GetParam(), kEverything, one);
  }

  std::unique_ptr<DeviceQueue> queue = device().new_queue();
};

using Matmul = Products;
struct Convolution : Products {};

TEST_P(Matmul, AgreesWithReference) { check_table(kMatmuls); }

TEST_P(Matmul, TakesABatchLargerThanAGridsAxis) {
  check(*queue, GetParam(), kEverything, MatmulCase{"70000 matrices", 70'000, 1, 2, 3});
}

TEST_P(Matmul, ReluKeepsNan) {
  check_nan(kMatmuls[0]);
  check_nan(kMatmuls[4]);
}

TEST_P(Convolution, AgreesWithReference) { check_table(kConvolutions); }

TEST_P(Convolution, ReluKeepsNan) { check_nan(kConvolutions[0]); }

INSTANTIATE_TEST_SUITE_P(, Matmul, testing::Values(kF32, kTf32, kF16, kBf16, kF16ToF32, kBf16ToF32),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, Convolution, testing::Values(kF32, kTf32, kF16, kBf16),
                         testing::PrintToStringParamName());

TEST(ProductsOnThreads, PlanRecordAndRunAtOnce) {
  std::array<std::future<void>, 4> threads;
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [] {
      for (int i = 0; i < 9; ++i) {
        const auto queue = device().new_queue();
        check(*queue, kF16, kEverything, kMatmuls[i]);
        check(*queue, kF16, kEverything, kConvolutions[i]);
      }
    });
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace
}  // namespace om2
