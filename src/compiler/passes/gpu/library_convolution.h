#pragma once

#include "compiler/passes/insertions.h"

namespace om2 {

/// Gives the convolution an input that needs the same padding on both sides, and filters that are a
/// view of the value returned, which is channels-last. For tensor cores, zeros bring the input
/// channels to a multiple of 8.
const Value* fit_convolution(Node& node, bool on_tensor_cores, Insertions& insertions);

}  // namespace om2
