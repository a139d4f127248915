#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace om2 {

/// The files beside a model that hold its tensors. Each is mapped once.
class ExternalData {
 public:
  /// For a model in memory, which can have none.
  ExternalData() = default;
  explicit ExternalData(const std::string& model_path);

  /// `size` bytes from where a tensor's entries (location, offset, length) say.
  Bytes read(const std::map<std::string, std::string>& entries, uint64_t size);

  /// The real paths of the files that have been read.
  std::vector<std::string> paths() const;

 private:
  std::string resolve(const std::string& location) const;

  /// The model's folder as given, then the one that it really lies in. In a hub's cache, the model
  /// and its data are both links from the first into the second.
  std::vector<std::string> folders_;
  std::map<std::string, Bytes> files_;
};

}  // namespace om2
