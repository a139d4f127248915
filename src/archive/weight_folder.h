// External weights: files that are named by their content ids, in a folder that archives share.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace om2 {

/// Whether the id has the form of a SHA-256, and so names a file in a folder and nothing beyond.
bool is_file_name(std::string_view id);

/// Makes the folder if need be. Returns its path from the folder of `archive`, so that the two can
/// be moved together. Throws Fault::kFile.
std::string make_weight_folder(const std::string& folder, const std::string& archive);

/// The other way: where that path leads from the file that `archive` is, or is a link to.
std::string find_weight_folder(const std::string& from_archive, const std::string& archive);

/// Throws Fault::kFile.
Bytes map_weight_file(const std::string& path);

/// Leaves a file with these bytes at `path`. One that has them already stays as it is, so that the
/// processes which have mapped it go on sharing its pages with new ones.
void write_weight_file(const std::string& path, std::span<const std::byte> data);

}  // namespace om2
