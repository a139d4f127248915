#pragma once

#include <string>

#include "base/bytes.h"

namespace om2 {

/// Maps a regular file read-only. Throws Fault::kFile, naming the path.
Bytes map_file(const std::string& path);

/// False if that fails; errno then says why.
bool write_all(int descriptor, std::span<const std::byte> bytes);

/// A file that takes the place of `path` only on commit(). Until then it has a temporary name in
/// the same folder, and is removed when the object goes.
class PendingFile {
 public:
  explicit PendingFile(std::string path);
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  int descriptor() const { return descriptor_; }
  void write(std::span<const std::byte> bytes);
  void commit();

  /// Throws the error that errno describes, naming the final path.
  [[noreturn]] void fail() const;

 private:
  std::string path_;
  std::string temporary_;
  int descriptor_ = -1;
};

/// Writes a whole file; an existing one is replaced at once or not at all.
void write_file(const std::string& path, std::span<const std::byte> bytes);

}  // namespace om2
