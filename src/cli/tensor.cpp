#include "cli/tensor.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/error.h"

namespace om2::cli {
namespace {

double from_float16(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double magnitude = std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 0) magnitude = std::ldexp(fraction, -24);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

double from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

template <class Stored>
std::vector<double> leading(
    const TensorData& tensor,
    double (*convert)(Stored) = [](Stored value) { return static_cast<double>(value); }) {
  constexpr size_t kMostShown = 6;
  std::vector<double> values(std::min(kMostShown, tensor.bytes.view.size() / sizeof(Stored)));
  for (size_t i = 0; i < values.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, &tensor.bytes.view[i * sizeof stored], sizeof stored);
    values[i] = convert(stored);
  }
  return values;
}

std::vector<double> leading_values(const TensorData& tensor) {
  using enum ElementType;
  // clang-format off
  switch (tensor.type) {
    case kF16: return leading<uint16_t>(tensor, from_float16);
    case kBF16: return leading<uint16_t>(tensor, from_bfloat16);
    case kF32: return leading<float>(tensor);
    case kF64: return leading<double>(tensor);
    case kI8: return leading<int8_t>(tensor);
    case kI16: return leading<int16_t>(tensor);
    case kI32: return leading<int32_t>(tensor);
    case kI64: return leading<int64_t>(tensor);
    case kBool:
    case kU8: return leading<uint8_t>(tensor);
    case kU16: return leading<uint16_t>(tensor);
    case kU32: return leading<uint32_t>(tensor);
    case kU64: return leading<uint64_t>(tensor);
    default: return {};
  }
  // clang-format on
}

}  // namespace

std::string element_name(std::string_view sequence, size_t index) {
  return fmt::format("{}/{}", sequence, index);
}

size_t element_count(std::span<const int64_t> shape) {
  constexpr int64_t kMostElements = int64_t{1} << 48;
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(count, extent, &count) || count > kMostElements) {
      throw Error(Fault::kArgument, "the shape has more than 2^48 elements", "use a smaller one");
    }
  }
  return static_cast<size_t>(count);
}

std::vector<TensorReport> report_on(std::span<const NamedTensor> tensors) {
  std::vector<TensorReport> reports;
  for (const auto& [name, data] : tensors) {
    reports.push_back({name, data.type, data.shape, leading_values(data)});
  }
  return reports;
}

}  // namespace om2::cli
