#include "base/npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace om2 {
namespace {

static_assert(std::endian::native == std::endian::little);

struct TypeCode {
  std::string_view code;
  ElementType type;
};

using enum ElementType;
constexpr TypeCode kTypeCodes[] = {
    {"f2", kF16}, {"f4", kF32}, {"f8", kF64}, {"i1", kI8},  {"i2", kI16}, {"i4", kI32},
    {"i8", kI64}, {"u1", kU8},  {"u2", kU16}, {"u4", kU32}, {"u8", kU64}, {"b1", kBool},
};

}  // namespace

std::string npy_code_of(ElementType type) {
  const auto* known = std::ranges::find(kTypeCodes, type, &TypeCode::type);
  if (known != std::end(kTypeCodes)) return std::string(known->code);
  return fmt::format("V{}", bytes_of(type, 1));
}

std::optional<ElementType> type_with_npy_code(std::string_view code) {
  const auto* known = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  return known != std::end(kTypeCodes) ? std::optional(known->type) : std::nullopt;
}

Bytes respaced(std::span<const std::byte> from, size_t count, size_t bits, size_t from_pitch,
               size_t to_pitch) {
  std::vector<std::byte> to((count * to_pitch + 7) / 8);
  for (size_t i = 0; i < count; ++i) {
    for (size_t bit = 0; bit < bits; ++bit) {
      const size_t source = i * from_pitch + bit;
      const size_t target = i * to_pitch + bit;
      to[target / 8] |= (from[source / 8] >> source % 8 & std::byte{1}) << target % 8;
    }
  }
  return Bytes::holding(std::move(to));
}

std::vector<std::byte> format_npy(const TensorData& tensor) {
  std::string shape;
  size_t count = 1;
  for (const int64_t extent : tensor.shape) {
    shape += fmt::format("{},", extent);
    count *= static_cast<size_t>(extent);
  }
  const char order = bytes_of(tensor.type, 1) == 1 ? '|' : '<';
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}",
                                 order, npy_code_of(tensor.type), shape);
  // The data starts at a multiple of 64 bytes: after the magic, four more bytes and a newline.
  text.append(63 - (kNpyMagic.size() + 4 + text.size()) % 64, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() & 0xff),
                                          static_cast<char>(text.size() >> 8)};
  const auto bits = static_cast<size_t>(bits_of(tensor.type));
  const Bytes data = bits < 8 ? respaced(tensor.bytes.view, count, bits, bits, 8) : tensor.bytes;
  const std::string header = std::string(kNpyMagic) + version_and_length + text;
  std::vector<std::byte> file(header.size() + data.view.size());
  std::ranges::copy(data.view,
                    std::ranges::copy(std::as_bytes(std::span(header)), file.data()).out);
  return file;
}

}  // namespace om2
