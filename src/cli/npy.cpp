#include "cli/npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "cli/tensor.h"
#include "cli/text.h"

namespace om2::cli {
namespace {

constexpr size_t kMostAxes = 64;  // NumPy's own limit.
constexpr size_t kNowhere = std::string_view::npos;

size_t stored_bytes(ElementType type) { return static_cast<size_t>(bytes_of(type, 1)); }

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
  constexpr size_t kLengthOffset = kNpyMagic.size() + 2;
  if (!file.starts_with(kNpyMagic) || file.size() < kLengthOffset + 4) refuse("not a .npy file");
  const int version = static_cast<unsigned char>(file[kNpyMagic.size()]);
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
  if (code == "f1") return ElementType::kF8E5M2;  // The one of ml_dtypes that passes for a float.
  if (expected && code == npy_code_of(*expected)) return *expected;
  if (const std::optional<ElementType> known = type_with_npy_code(code)) return *known;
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

}  // namespace om2::cli
