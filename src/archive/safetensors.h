// The safetensors format, in which sessions are saved.
#pragma once

#include <map>
#include <string>

#include "base/tensor_data.h"

namespace om2 {

constexpr size_t kMostAxes = 32;

using NamedTensors = std::map<std::string, TensorData>;

/// The tensors are views of `file`. Throws Fault::kFile.
NamedTensors parse_safetensors(const Bytes& file);

/// An existing file is replaced at once or not at all.
void write_safetensors(const std::string& path, const NamedTensors& tensors);

}  // namespace om2
