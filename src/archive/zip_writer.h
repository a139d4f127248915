#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"

namespace om2 {

/// Writes a ZIP file of uncompressed, aligned entries with a fixed date. The path is untouched
/// until finish(). Throws Fault::kFile.
class ZipWriter {
 public:
  explicit ZipWriter(const std::string& path);
  ~ZipWriter();
  ZipWriter(const ZipWriter&) = delete;
  ZipWriter& operator=(const ZipWriter&) = delete;

  void add(const std::string& name, std::span<const std::byte> data);

  /// Returns the file's size.
  int64_t finish();

 private:
  void check(int minizip_status) const;
  void write(std::span<const std::byte> bytes);
  void write_through(std::span<const std::byte> bytes, uint64_t offset);

  PendingFile file_;
  void* zip_ = nullptr;
  std::exception_ptr failure_;  // Of a write that minizip asked for.
  uint64_t position_ = 0;
  uint64_t flushed_ = 0;
  std::vector<std::byte> tail_;  // The file from flushed_ on.
};

}  // namespace om2
