// NumPy's .npz format: a ZIP of .npy files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "cli/tensor.h"

namespace om2::cli {

struct NpzEntry {
  std::string name;  // Without ".npy".
  Bytes npy;
};

bool is_npz(const Bytes& file);

/// Reads stored and compressed entries, and checks their CRCs.
std::vector<NpzEntry> read_npz(const std::string& path);

void write_npz(const std::string& path, std::span<const NamedTensor> tensors);

}  // namespace om2::cli
