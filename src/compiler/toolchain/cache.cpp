#include "compiler/toolchain/cache.h"

#include "base/error.h"
#include "base/file.h"
#include "compiler/toolchain/content_id.h"
#include "compiler/toolchain/folders.h"

namespace om2 {
namespace {

std::string entry_name(const ContentId& key) { return key.substr(0, 2) + "/" + key.substr(2); }

/// An entry is its contents followed by this.
ContentId seal(const ContentId& key, std::string_view contents) {
  return content_id_of_parts({key, contents});
}

}  // namespace

std::string cache_folder() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {
      {"OM2_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/om2"}, {"HOME", "/.cache/om2"}};
  for (const auto& [variable, below] : kPlaces) {
    const std::string root = environment_variable(variable);
    if (!root.empty()) return root + below;
  }
  return "";
}

Cache::Cache() : folder_(cache_folder()) {
  if (!folder_.empty()) folder_ += "/code/";
}

std::optional<Bytes> Cache::find(const ContentId& key) const {
  if (folder_.empty()) return std::nullopt;
  try {
    const Bytes entry = map_file(folder_ + entry_name(key));
    if (entry.view.size() < key.size()) return std::nullopt;
    std::string contents(entry.text().substr(0, entry.view.size() - key.size()));
    if (!entry.text().ends_with(seal(key, contents))) return std::nullopt;
    return Bytes::holding(std::move(contents));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void Cache::store(const ContentId& key, const Bytes& contents) const {
  if (folder_.empty()) return;
  try {
    write_into(folder_, entry_name(key), std::string(contents.text()) + seal(key, contents.text()));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A full or read-only cache costs only time.
  }
}

}  // namespace om2
