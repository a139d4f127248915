#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace om2 {

struct ZipEntry {
  std::string_view name;
  std::span<const std::byte> data;
  bool compressed = false;
};

/// Finds the entries of a ZIP or ZIP64 file in place, in linear time; they never overlap. Throws
/// Fault::kArchive.
std::vector<ZipEntry> read_zip_directory(std::span<const std::byte> file);

}  // namespace om2
