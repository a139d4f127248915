#include "products.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "base/error.h"
#include "elements.h"

namespace om2::emulator {
namespace {

using Operands = std::span<void* const>;

void check_product(const om2_cuda_product& product, Operands operands) {
  const int64_t type = product.factor_type;
  require_invariant(type == OM2_FLOAT32 || type == OM2_FLOAT16 || type == OM2_BFLOAT16,
                    "a product's factors have a wrong type");
  require_invariant(product.result_type == type || product.result_type == OM2_FLOAT32,
                    "a product's result has a wrong type");
  require_invariant(std::ssize(operands) == 3 + product.has_bias + product.has_residual,
                    "a product has a wrong number of operands");
}

void check_aligned(const void* operand, int64_t bytes) {
  require_invariant(reinterpret_cast<uintptr_t>(operand) % bytes == 0,
                    "an operand of a product is misaligned");
}

void check_layout(const om2_cuda_matrices& layout, int64_t rows, int64_t columns) {
  require_invariant(layout.leading >= (layout.transposed != 0 ? rows : columns),
                    "the rows of a matrix overlap");
  require_invariant(layout.batch_stride >= 0, "a batch stride is negative");
}

void check_window(const om2_cuda_window& w) {
  require_invariant(w.input >= 0 && w.taps >= 0 && w.stride > 0 && w.dilation > 0 && w.pad >= 0,
                    "a window is out of range");
  const int64_t room = w.input + 2 * w.pad - w.dilation * (w.taps - 1) - 1;
  require_invariant(w.output == (room < 0 ? 0 : room / w.stride + 1), "a window's output is wrong");
}

/// A dense copy of one matrix.
std::vector<float> widen(const om2_cuda_product& product, const void* base,
                         const om2_cuda_matrices& layout, int64_t i, int64_t rows,
                         int64_t columns) {
  std::vector<float> dense(rows * columns);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      dense[row * columns + column] =
          read_element(product.factor_type, base, index_in(layout, i, row, column));
    }
  }
  return dense;
}

/// sums[n] += x[k] times y[k, n], whose rows are `leading` apart.
void accumulate(float* sums, const float* x, const float* y, int64_t k, int64_t n,
                int64_t leading) {
  for (int64_t i = 0; i < k; ++i) {
    for (int64_t j = 0; j < n; ++j) sums[j] += x[i] * y[i * leading + j];
  }
}

/// Writes one row of the result, and clears its sums.
void finish(const om2_cuda_product& product, Operands operands, std::vector<float>& sums,
            int64_t result_start, int64_t residual_start) {
  require_invariant(product.has_residual == 0 || operands.back() != operands[0],
                    "a product's residual is its result");
  const int64_t type = product.result_type;
  const auto scale = std::bit_cast<float>(static_cast<uint32_t>(product.scale_bits));
  for (int64_t j = 0; j < std::ssize(sums); ++j) {
    float value = scale * sums[j];
    if (product.has_bias != 0) value += read_element(type, operands[3], j);
    if (product.has_residual != 0) value += read_element(type, operands.back(), residual_start + j);
    if (product.has_relu != 0 && value < 0) value = 0;
    write_element(type, operands[0], result_start + j, value);
  }
  std::ranges::fill(sums, 0.0F);
}

/// Where a tap reads; negative in the padding.
int64_t position(const om2_cuda_window& window, int64_t output, int64_t tap) {
  const int64_t at = output * window.stride + tap * window.dilation - window.pad;
  return at < window.input ? at : -1;
}

}  // namespace

void matmul(const om2_cuda_matmul& task, Operands operands) {
  const auto& [product, batch, m, n, k, result, a, b, residual] = task;
  check_product(product, operands);
  require_invariant(std::min({batch, m, n, k}) >= 0, "an extent is negative");
  if (batch == 0 || m == 0 || n == 0) return;
  for (size_t i = 0; i < operands.size(); ++i) {
    check_aligned(operands[i],
                  element_bytes(i == 1 || i == 2 ? product.factor_type : product.result_type));
  }
  require_invariant(result.transposed == 0 && residual.transposed == 0, "only factors transpose");
  require_invariant(batch == 1 || result.batch_stride > 0, "a product's results overlap");
  check_layout(result, m, n);
  if (product.has_residual != 0) check_layout(residual, m, n);
  if (k > 0) {
    check_layout(a, m, k);
    check_layout(b, k, n);
  }

  std::vector<float> sums(n);
  std::vector<float> y;
  for (int64_t i = 0; i < batch; ++i) {
    const std::vector<float> x = widen(product, operands[1], a, i, m, k);
    if (i == 0 || b.batch_stride != 0) y = widen(product, operands[2], b, i, k, n);
    for (int64_t row = 0; row < m; ++row) {
      accumulate(sums.data(), x.data() + row * k, y.data(), k, n, n);
      finish(product, operands, sums, index_in(result, i, row, 0), index_in(residual, i, row, 0));
    }
  }
}

void convolution(const om2_cuda_convolution& task, Operands operands) {
  const auto& [product, batch, groups, in_channels, out_channels, d, h, w] = task;
  check_product(product, operands);
  require_invariant(product.result_type == product.factor_type, "a convolution changes its type");
  require_invariant(std::min({batch, in_channels, out_channels}) >= 0 && groups > 0 &&
                        in_channels % groups == 0 && out_channels % groups == 0,
                    "a convolution's channels are wrong");
  for (const om2_cuda_window& window : {d, h, w}) check_window(window);
  const int64_t pixels = batch * d.output * h.output * w.output;
  if (pixels == 0 || out_channels == 0) return;
  for (const void* operand : operands) check_aligned(operand, 16);

  const int64_t k = in_channels / groups;
  const int64_t n = out_channels / groups;
  const int64_t taps = d.taps * h.taps * w.taps;
  const std::vector<float> x =
      widen(product, operands[1], {}, 0, 1, batch * d.input * h.input * w.input * in_channels);
  const std::vector<float> y = widen(product, operands[2], {.leading = taps * k, .transposed = 1},
                                     0, taps * k, out_channels);
  std::vector<float> sums(out_channels);
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const int64_t line = pixel / w.output;
    const int64_t plane = line / h.output;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t at_d = position(d, plane % d.output, tap / w.taps / h.taps);
      const int64_t at_h = position(h, line % h.output, tap / w.taps % h.taps);
      const int64_t at_w = position(w, pixel % w.output, tap % w.taps);
      if (std::min({at_d, at_h, at_w}) < 0) continue;
      const int64_t at = ((plane / d.output * d.input + at_d) * h.input + at_h) * w.input + at_w;
      for (int64_t group = 0; group < groups; ++group) {
        accumulate(sums.data() + group * n, x.data() + at * in_channels + group * k,
                   y.data() + tap * k * out_channels + group * n, k, n, out_channels);
      }
    }
    finish(product, operands, sums, pixel * out_channels, pixel * out_channels);
  }
}

}  // namespace om2::emulator
