#pragma once

#include <string>
#include <string_view>

namespace om2 {

/// The variable's value; empty where it is not set.
std::string environment_variable(const char* name);

/// Writes `folder`/`name` at once or not at all, making the folders on the way.
void write_into(const std::string& folder, std::string_view name, std::string_view contents);

/// A private folder, removed with all that it holds when the object goes.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  /// Absolute.
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace om2
