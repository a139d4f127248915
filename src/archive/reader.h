#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "archive/debug_info.h"
#include "archive/model_info.h"
#include "base/bytes.h"
#include "base/target.h"

namespace om2 {

/// A file in the archive, in place.
struct ArchiveEntry {
  std::string name;
  std::span<const std::byte> data;
  uint64_t hash = 0;  // As the manifest records it; 0 if it does not.
};

struct StoredWeight {
  ContentId id;
  std::string packing;
  std::span<const std::byte> data;  // Aligned to 64 bytes, relative to the archive's start.
  uint64_t hash = 0;
};

/// Calls `work(i)` for each i in [0, count), in any order and on any threads. `work` never throws.
using ForEach = std::function<void(size_t count, const std::function<void(size_t)>& work)>;

/// Reads an archive in place, and executes none of it. Whatever a method parses or returns as Bytes
/// has had its hash checked. Errors name the archive.
class ArchiveReader {
 public:
  /// Maps the file. Throws Fault::kFile, kArchive or kVersion.
  explicit ArchiveReader(const std::string& path);
  /// `name` stands for the archive in messages.
  ArchiveReader(Bytes bytes, std::string name);

  const std::string& name() const { return name_; }
  const Bytes& bytes() const { return bytes_; }
  int64_t format_version() const { return format_version_; }
  /// The version of om2 that wrote it.
  const std::string& producer() const { return producer_; }
  const std::vector<Target>& targets() const { return targets_; }
  const std::vector<std::string>& model_names() const { return model_names_; }
  const std::vector<ArchiveEntry>& entries() const { return entries_; }
  const std::vector<StoredWeight>& weights() const { return weights_; }

  ModelInfo model_info(size_t model) const;
  DebugInfo debug_info(size_t model) const;
  Bytes host_program(size_t model) const;
  Bytes kernel_library(const Target& target) const;
  const StoredWeight& weight(const ContentId& id) const;

  /// Throws Fault::kArchive unless each weight matches its hash.
  void check_weights(std::span<const StoredWeight* const> weights, const ForEach& for_each) const;

  /// The ids of the model's kernels for `target`, in the program's order.
  const std::vector<ContentId>& kernel_ids(const ModelInfo& info, const Target& target) const;

  /// Checks every hash, and that everything that a model names is there. Throws Fault::kArchive.
  void verify() const;

 private:
  void read_manifest();
  template <class Work>
  auto naming_archive(const Work& work) const;
  Bytes checked(std::string_view name) const;

  Bytes bytes_;
  std::string name_;
  int64_t format_version_ = 0;
  std::string producer_;
  std::vector<Target> targets_;
  std::vector<std::string> model_names_;
  std::vector<ArchiveEntry> entries_;
  std::vector<StoredWeight> weights_;  // Sorted by id.
};

}  // namespace om2
