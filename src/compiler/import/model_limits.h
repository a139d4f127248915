// What the importer refuses, so that no file can exhaust the stack, the memory or the user's
// patience.
#pragma once

#include <cstdint>

namespace om2 {

constexpr int kMostAxes = 32;
constexpr int64_t kMostElements = int64_t{1} << 56;     // So that a size in bits fits in int64.
constexpr int kMostNesting = 64;                        // Of subgraphs and function calls together.
constexpr int64_t kMostNodes = 1'000'000;               // After inlining.
constexpr int64_t kMostNodeBytes = int64_t{1} << 29;    // Of names and attributes, after inlining.
constexpr int64_t kMostSparseBytes = int64_t{1} << 31;  // Of all sparse tensors, once dense.

}  // namespace om2
