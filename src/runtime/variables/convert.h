#pragma once

#include <cstddef>

#include "archive/form.h"

namespace om2::runtime {

/// Moves elements of 8 bits or more and casts them, as ONNX's Cast would, in one pass on at most
/// `threads` threads.
void convert(const Rearrangement& moves, ElementType from, const std::byte* source, ElementType to,
             std::byte* target, int threads);

}  // namespace om2::runtime
