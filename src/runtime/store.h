#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace om2::runtime {

/// Guards every store. It is held across a fork, so that the child finds them whole and unlocked.
std::mutex& store_mutex();

/// The process's items of one kind, by content id. Holding a handle is the whole protocol: an item
/// goes with its last handle. Safe to use from any thread.
template <class Item>
class Store {
 public:
  using Handle = std::shared_ptr<const Item>;

  /// Null if nobody holds the item.
  static Handle find(const std::string& id) {
    const std::scoped_lock lock(store_mutex());
    const auto found = live().find(id);
    return found == live().end() ? nullptr : found->second.lock();
  }

  /// Adds the item or, if another got there first, gives that one.
  static Handle offer(const std::string& id, Item item) {
    // Made before the lock is taken, so that it goes after the lock if it is not needed.
    const auto entry = std::make_shared<const Entry>(id, std::move(item));
    const std::scoped_lock lock(store_mutex());
    std::weak_ptr<const Item>& place = live()[id];
    if (Handle held = place.lock()) return held;
    Handle handle(entry, &entry->item);
    place = handle;
    return handle;
  }

  static size_t size() {
    const std::scoped_lock lock(store_mutex());
    return live().size();
  }

 private:
  struct Entry {
    Entry(std::string id, Item item) : id(std::move(id)), item(std::move(item)) {}
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() {
      const std::scoped_lock lock(store_mutex());
      const auto found = live().find(id);
      if (found != live().end() && found->second.expired()) live().erase(found);
    }

    std::string id;
    Item item;
  };

  /// Never destroyed, since a handle may outlive every static object.
  static auto& live() {
    static auto* items = new std::unordered_map<std::string, std::weak_ptr<const Item>>;
    return *items;
  }
};

}  // namespace om2::runtime
