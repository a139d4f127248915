#include "cuda/product_trial.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "cuda/emulator/elements.h"

namespace om2 {

using emulator::element_bytes;

constexpr int64_t kMargin = 64;  // Elements after the last.

Elements::Elements(int64_t type, int64_t count, int64_t offset)
    : type_(type),
      offset_(offset),
      bytes_((offset + count + kMargin) * element_bytes(type), 0xFF) {}

void Elements::fill(int64_t start, int64_t count) {
  thread_local std::minstd_rand random;
  std::uniform_real_distribution<float> values(-1, 1);
  for (int64_t i = 0; i < count; ++i) set(start + i, values(random));
}

void Elements::set(int64_t index, float value) {
  emulator::write_element(type_, bytes_.data(), offset_ + index, value);
}

double Elements::operator[](int64_t index) const {
  return emulator::read_element(type_, bytes_.data(), offset_ + index);
}

void Sum::add(double term) {
  value += term;
  magnitude += std::abs(term);
}

void ProductTrial::expect(int64_t index, const Sum& sum, int64_t column, int64_t residual_index) {
  const double scale = std::bit_cast<float>(static_cast<uint32_t>(product.scale_bits));
  Sum total;
  total.add(scale * sum.value);
  if (product.has_bias != 0) total.add(bias[column]);
  if (product.has_residual != 0) total.add(residual[residual_index]);
  // The result's type may round the sum and then the total.
  const double rounding = product.result_type == OM2_FLOAT32   ? 0x1p-22
                          : product.result_type == OM2_FLOAT16 ? 0x1p-10
                                                               : 0x1p-7;
  const double summing = product.allows_tf32 != 0 ? 0x1p-9 : 0x1p-19;
  expected.push_back(
      {index, product.has_relu != 0 && total.value < 0 ? 0 : total.value,
       rounding * total.magnitude + summing * std::abs(scale) * sum.magnitude + 0x1p-24});
}

void ProductTrial::check_scalars(DeviceQueue& queue, const char* kernel,
                                 std::span<const int64_t> scalars) const try {
  std::vector<Buffer> buffers;
  std::vector<void*> operands;
  const auto upload = [&](const Elements& elements) {
    operands.push_back(buffers.emplace_back(elements.bytes_).get() +
                       elements.offset_ * element_bytes(elements.type_));
  };
  for (const Elements* elements : {&result, &a, &b}) upload(*elements);
  if (product.has_bias != 0) upload(bias);
  if (product.has_residual != 0) upload(residual);
  const auto code = device().built_in_kernel(kernel);
  const DeviceLaunch launch{code.get(), 0, operands, scalars};

  queue.begin(nullptr);
  queue.launch(launch);
  queue.wait();
  Elements got = result;
  got.bytes_ = buffers[0].read<uint8_t>();
  check_result(got);

  const auto recording = queue.record({&launch, 1});
  ASSERT_TRUE(recording) << "it cannot be recorded";
  queue.begin(nullptr);
  queue.copy(buffers[0].get(), result.bytes_.data(), result.bytes_.size());
  queue.replay(*recording);
  queue.wait();
  EXPECT_TRUE(buffers[0].read<uint8_t>() == got.bytes_) << "the replay differs";
} catch (const std::exception& error) {
  ADD_FAILURE() << error.what();
}

void ProductTrial::check_result(Elements got) const {
  const int64_t width = element_bytes(got.type_);
  int64_t wrong = 0;
  for (const auto& [index, value, tolerance] : expected) {
    const bool right =
        std::isnan(value) ? std::isnan(got[index]) : std::abs(got[index] - value) <= tolerance;
    if (!right && wrong++ == 0) {
      ADD_FAILURE() << "element " << index << " is " << got[index] << ", not " << value << " +- "
                    << tolerance;
    }
    std::fill_n(got.bytes_.begin() + (got.offset_ + index) * width, width, 0xFF);
  }
  EXPECT_EQ(wrong, 0) << "of " << expected.size();
  EXPECT_TRUE(got.bytes_ == result.bytes_) << "it wrote outside the result";
}

}  // namespace om2
