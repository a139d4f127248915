// NumPy's .npy format: https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html
//
// Types that NumPy lacks are stored as ml_dtypes stores them: as unnamed records of one or two
// bytes, so a file does not say which type it holds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tensor_data.h"

namespace om2 {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

std::vector<std::byte> format_npy(const TensorData& tensor);

/// "f4", without the byte order.
std::string npy_code_of(ElementType type);
std::optional<ElementType> type_with_npy_code(std::string_view code);

/// Copies the low `bits` bits of `count` elements that lie `from_pitch` bits apart to `to_pitch`.
Bytes respaced(std::span<const std::byte> from, size_t count, size_t bits, size_t from_pitch,
               size_t to_pitch);

}  // namespace om2
