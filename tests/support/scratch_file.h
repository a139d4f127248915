#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <string>

namespace om2::test {

/// A path of its own in the temporary folder; whatever file is there goes with the object.
class ScratchFile {
 public:
  ScratchFile() {
    static std::atomic<int> count = 0;
    path_ = testing::TempDir() + "om2-" + std::to_string(getpid()) + "-" + std::to_string(++count);
  }
  ~ScratchFile() { std::remove(path_.c_str()); }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace om2::test
