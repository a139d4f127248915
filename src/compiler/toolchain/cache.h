#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"

namespace om2 {

/// $OM2_CACHE_DIR, else $XDG_CACHE_HOME/om2, else ~/.cache/om2; empty for a user with no home.
std::string cache_folder();

/// Built code on disk, shared by all of a user's processes. It never fails: an entry that is
/// damaged is absent, and one that cannot be written is forgotten.
class Cache {
 public:
  Cache();

  std::optional<Bytes> find(const ContentId& key) const;
  void store(const ContentId& key, const Bytes& contents) const;

 private:
  std::string folder_;  // Empty for a user with no home.
};

}  // namespace om2
