#include "archive/weight_folder.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/error.h"
#include "base/file.h"

namespace om2 {
namespace {

namespace fs = std::filesystem;

bool holds(const std::string& path, std::span<const std::byte> data) try {
  return map_file(path).text() == Bytes{data}.text();
} catch (const Error&) {
  return false;
}

}  // namespace

bool is_file_name(std::string_view id) {
  return id.size() == 64 && id.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string make_weight_folder(const std::string& folder, const std::string& archive) try {
  fs::create_directories(folder);
  return fs::relative(fs::absolute(folder), fs::absolute(archive).parent_path());
} catch (const fs::filesystem_error& error) {
  throw Error(Fault::kFile,
              fmt::format("cannot make the folder '{}': {}", folder, error.code().message()),
              "name a folder that may be written to");
}

std::string find_weight_folder(const std::string& from_archive, const std::string& archive) try {
  return (fs::canonical(archive).parent_path() / from_archive).lexically_normal();
} catch (const fs::filesystem_error&) {
  return {};  // The archive has no name any more, as /proc/self/fd/N of a deleted file.
}

Bytes map_weight_file(const std::string& path) try {
  return map_file(path);
} catch (const Error& error) {
  throw Error(error.fault(), "external weights: " + error.cause(),
              "keep the weights' folder where it was, as seen from the archive, or name it with "
              "--weight-folder or the load option weight_folder");
}

void write_weight_file(const std::string& path, std::span<const std::byte> data) {
  if (!holds(path, data)) write_file(path, data);
}

}  // namespace om2
