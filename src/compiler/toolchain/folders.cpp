#include "compiler/toolchain/folders.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"

namespace om2 {

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void write_into(const std::string& folder, std::string_view name, std::string_view contents) {
  const std::filesystem::path path = std::filesystem::path(folder) / name;
  std::error_code reported_by_write;
  std::filesystem::create_directories(path.parent_path(), reported_by_write);
  write_file(path, std::as_bytes(std::span(contents)));
}

TemporaryFolder::TemporaryFolder() {
  std::string parent = environment_variable("TMPDIR");
  if (parent.empty()) parent = "/tmp";
  path_ = std::filesystem::absolute(parent) / "om2-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) {
    throw Error(Fault::kFile,
                fmt::format("cannot make a temporary folder in '{}': {}", parent,
                            std::generic_category().message(errno)),
                "set TMPDIR to a folder that you may write to");
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace om2
