#include "compiler/import/external_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/file.h"
#include "compiler/import/refusal.h"

namespace om2 {
namespace {

namespace fs = std::filesystem;

/// Zero where there is no such entry.
uint64_t number_in(const std::map<std::string, std::string>& entries, const std::string& key) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return 0;
  const std::string& text = entry->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw invalid_model(fmt::format("its external data has the {} '{}'", key, text));
  }
  return number;
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

ExternalData::ExternalData(const std::string& model_path) {
  std::error_code ignored;  // A path that has no folder, such as a memfd's, is left out.
  for (const fs::path& folder :
       {fs::canonical(fs::absolute(model_path, ignored).parent_path(), ignored),
        fs::canonical(model_path, ignored).parent_path()}) {
    if (!folder.empty()) folders_.push_back(folder);
  }
}

std::string ExternalData::resolve(const std::string& location) const {
  if (folders_.empty()) {
    throw Error(
        Fault::kModel,
        fmt::format("its data is in the external file '{}', but the model is not in a folder",
                    location),
        "give the model's path instead of its bytes");
  }
  const auto outside = [&] {
    return Error(Fault::kModel,
                 fmt::format("its external data '{}' is outside the model's folder", location),
                 "keep the data in the model's folder, under a relative location");
  };
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || lies_in(relative, "..")) throw outside();
  for (const std::string& folder : folders_) {
    std::error_code absent;
    const fs::path real = fs::canonical(folder / relative, absent);
    if (absent) continue;
    if (std::ranges::none_of(folders_, [&](const std::string& own) { return lies_in(real, own); }))
      throw outside();
    return real;
  }
  throw Error(Fault::kFile,
              fmt::format("cannot find its external data '{}' in '{}'", location, folders_[0]),
              "download or copy that file along with the model");
}

Bytes ExternalData::read(const std::map<std::string, std::string>& entries, uint64_t size) {
  const auto entry = entries.find("location");
  if (entry == entries.end() || entry->second.empty() ||
      entry->second.find('\0') != std::string::npos) {
    throw invalid_model("its external data has no valid location");
  }
  const std::string& location = entry->second;
  const uint64_t offset = number_in(entries, "offset");
  if (const uint64_t length = number_in(entries, "length"); length != 0 && length != size) {
    throw invalid_model(
        fmt::format("its external data has {} bytes, but its shape needs {}", length, size));
  }
  Bytes& file = files_[location];
  if (!file.owner) file = map_file(resolve(location));
  if (offset > file.view.size() || size > file.view.size() - offset) {
    throw Error(Fault::kModel,
                fmt::format("it needs {} bytes at offset {} of '{}', which has only {}", size,
                            offset, location, file.view.size()),
                "that file is truncated or a Git LFS pointer: download it again");
  }
  return file.part(offset, size);
}

std::vector<std::string> ExternalData::paths() const {
  std::vector<std::string> paths;
  paths.reserve(files_.size());
  for (const auto& [location, file] : files_) paths.push_back(resolve(location));
  return paths;
}

}  // namespace om2
