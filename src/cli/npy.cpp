#include "cli/npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "cli/tensor.h"
#include "cli/text.h"

namespace om2::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMostAxes = 64;  // NumPy's own limit.
constexpr size_t kNowhere = std::string_view::npos;

struct TypeCode {
  std::string_view code;
  ElementType type;
};

using enum ElementType;
constexpr TypeCode kTypeCodes[] = {
    {"f2", kF16}, {"f4", kF32}, {"f8", kF64}, {"i1", kI8},  {"i2", kI16}, {"i4", kI32},
    {"i8", kI64}, {"u1", kU8},  {"u2", kU16}, {"u4", kU32}, {"u8", kU64}, {"b1", kBool},
};

size_t stored_bytes(ElementType type) { return static_cast<size_t>(bytes_of(type, 1)); }

std::string code_of(ElementType type) {
  const auto* known = std::ranges::find(kTypeCodes, type, &TypeCode::type);
  if (known != std::end(kTypeCodes)) return std::string(known->code);
  return fmt::format("V{}", stored_bytes(type));
}

[[noreturn]] void refuse(std::string_view cause,
                         const std::string& remedy = "save the array again with numpy.save") {
  throw Error(Fault::kArgument, std::string(cause), remedy);
}

struct Header {
  std::string_view descr;
  bool fortran_order = false;
  std::vector<int64_t> shape;
  size_t data_offset = 0;
};

/// What follows `key` in the header, which is a Python dict literal.
std::string_view after_key(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == kNowhere) refuse(fmt::format("its header has no '{}'", key));
  return trimmed(header.substr(colon + 1));
}

std::vector<int64_t> parse_shape(std::string_view text) {
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == kNowhere) refuse("its shape is damaged");
  std::vector<int64_t> shape;
  for (const std::string_view piece : split(trimmed(text.substr(1, end - 1)), ",")) {
    const std::optional extent = whole_number(trimmed(piece, "L"));  // Python 2 wrote 3L.
    if (!extent || shape.size() == kMostAxes) refuse("its shape is damaged");
    shape.push_back(*extent);
  }
  return shape;
}

Header parse_header(std::string_view file) {
  constexpr size_t kLengthOffset = kMagic.size() + 2;
  if (!file.starts_with(kMagic) || file.size() < kLengthOffset + 4) refuse("not a .npy file");
  const int version = static_cast<unsigned char>(file[kMagic.size()]);
  if (version < 1 || version > 3) refuse(fmt::format("unknown .npy version {}", version));
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, file.data() + kLengthOffset, length_bytes);
  const std::string_view text = file.substr(kLengthOffset + length_bytes, length);
  if (text.size() != length) refuse("its header is cut short");

  const std::string_view descr = after_key(text, "descr");
  if (descr.starts_with('[')) refuse("it holds records", "save one field as a plain array");
  const std::string_view order = after_key(text, "fortran_order");
  if (descr.empty() || !(order.starts_with("True") || order.starts_with("False"))) {
    refuse("its header is damaged");
  }
  return {.descr = descr.substr(1, descr.find(descr[0], 1) - 1),
          .fortran_order = order.starts_with("True"),
          .shape = parse_shape(after_key(text, "shape")),
          .data_offset = kLengthOffset + length_bytes + length};
}

ElementType type_of(std::string_view descr, std::optional<ElementType> expected) {
  const std::string_view code = trimmed(descr, "<>|=");
  if (code == "f1") return kF8E5M2;  // The one type of ml_dtypes that passes for a float.
  if (expected && code == code_of(*expected)) return *expected;
  const auto* known = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (known != std::end(kTypeCodes)) return known->type;
  refuse(fmt::format("its elements are of type '{:.40}'", descr),
         fmt::format("save an array of {}", expected ? name_of(*expected) : "numbers"));
}

std::vector<std::byte> row_major_copy(std::span<const std::byte> column_major,
                                      std::span<const int64_t> shape, size_t element) {
  std::vector<size_t> strides(shape.size(), element);
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    strides[axis] = strides[axis - 1] * static_cast<size_t>(shape[axis - 1]);
  }
  std::vector<std::byte> copy(column_major.size());
  std::vector<int64_t> index(shape.size());
  for (size_t to = 0, from = 0; to < copy.size(); to += element) {
    std::memcpy(&copy[to], &column_major[from], element);
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= strides[axis] * static_cast<size_t>(shape[axis]);
      index[axis] = 0;
    }
  }
  return copy;
}

/// Copies the low `bits` bits of `count` elements that lie `from_pitch` bits apart to `to_pitch`.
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

Bytes in_our_form(const Bytes& data, const Header& header, ElementType type) {
  const size_t element = stored_bytes(type);
  const bool swapped = header.descr.starts_with('>');
  const bool aligned = reinterpret_cast<uintptr_t>(data.view.data()) % element == 0;
  const auto bits = static_cast<size_t>(bits_of(type));
  if (aligned && !swapped && !header.fortran_order && bits >= 8) return data;

  std::vector<std::byte> copy = header.fortran_order
                                    ? row_major_copy(data.view, header.shape, element)
                                    : std::vector(data.view.begin(), data.view.end());
  for (size_t at = 0; swapped && at < copy.size(); at += element) {
    std::ranges::reverse(std::span(copy).subspan(at, element));
  }
  return bits < 8 ? respaced(copy, copy.size(), bits, 8, bits) : Bytes::holding(std::move(copy));
}

}  // namespace

TensorData parse_npy(const Bytes& file, const std::string& label,
                     std::optional<ElementType> expected) try {
  const Header header =
      parse_header({reinterpret_cast<const char*>(file.view.data()), file.view.size()});
  const ElementType type = type_of(header.descr, expected);
  const size_t bytes = element_count(header.shape) * stored_bytes(type);
  const size_t present = file.view.size() - header.data_offset;
  if (present < bytes) refuse(fmt::format("it is cut short: {} of {} bytes", present, bytes));
  return {type, header.shape, in_our_form(file.part(header.data_offset, bytes), header, type)};
} catch (const Error& error) {
  throw error.within(label);
}

std::vector<std::byte> format_npy(const TensorData& tensor) {
  std::string shape;
  for (const int64_t extent : tensor.shape) shape += fmt::format("{},", extent);
  const char order = stored_bytes(tensor.type) == 1 ? '|' : '<';
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}",
                                 order, code_of(tensor.type), shape);
  // The data starts at a multiple of 64 bytes: after the magic, four more bytes and a newline.
  text.append(63 - (kMagic.size() + 4 + text.size()) % 64, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() & 0xff),
                                          static_cast<char>(text.size() >> 8)};
  const auto bits = static_cast<size_t>(bits_of(tensor.type));
  const Bytes data = bits < 8
                         ? respaced(tensor.bytes.view, element_count(tensor.shape), bits, bits, 8)
                         : tensor.bytes;
  const std::string header = std::string(kMagic) + version_and_length + text;
  std::vector<std::byte> file(header.size() + data.view.size());
  std::ranges::copy(data.view,
                    std::ranges::copy(std::as_bytes(std::span(header)), file.data()).out);
  return file;
}

}  // namespace om2::cli
