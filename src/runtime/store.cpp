#include "runtime/store.h"

#include <array>
#include <map>
#include <mutex>
#include <optional>

#include "runtime/process_mutex.h"

namespace om2::runtime {
namespace {

struct Entry {
  std::shared_ptr<const void> item;
  Footprint footprint;
  size_t users = 0;
};

using Entries = std::map<std::string, Entry>;

/// Guards every store.
using Mutex = ProcessMutex<Entries>;

/// Never destroyed, since a handle may outlive every static object.
Entries& entries_of(om2_store store) {
  static auto* stores = new std::array<Entries, kStoreCount>;
  return stores->at(store);
}

/// One user of one entry.
class Use {
 public:
  explicit Use(om2_store store) : store_(store) {}
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;

  ~Use() {
    if (!entry_) return;
    Entries::node_type unused;  // Goes after the lock: an item may hold handles of its own.
    const std::scoped_lock lock(Mutex::get());
    if (--(*entry_)->second.users == 0) unused = entries_of(store_).extract(*entry_);
  }

  /// Returns the item, or null if there is none and none is offered.
  const void* begin(const std::string& key, const Entry& offered) {
    const std::scoped_lock lock(Mutex::get());
    Entries& entries = entries_of(store_);
    const auto entry = offered.item ? entries.try_emplace(key, offered).first : entries.find(key);
    if (entry == entries.end()) return nullptr;
    entry_ = entry;
    ++entry->second.users;
    return entry->second.item.get();
  }

 private:
  om2_store store_;
  std::optional<Entries::iterator> entry_;
};

}  // namespace

std::shared_ptr<const void> use_stored(om2_store store, const std::string& key,
                                       const std::shared_ptr<const void>& item,
                                       Footprint footprint) {
  const auto use = std::make_shared<Use>(store);
  const void* used = use->begin(key, {item, footprint});
  return used != nullptr ? std::shared_ptr<const void>(use, used) : nullptr;
}

std::vector<ItemReport> report_on_store(om2_store store) {
  std::vector<ItemReport> items;
  const std::scoped_lock lock(Mutex::get());
  for (const auto& [key, entry] : entries_of(store)) {
    items.push_back({key.substr(0, key.find('/')), entry.footprint, entry.users});
  }
  return items;
}

}  // namespace om2::runtime
