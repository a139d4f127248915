#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace om2 {

/// A content id: SHA-256, in lower-case hex.
using ContentId = std::string;

/// Read-only bytes that keep whatever holds them (a mapping, a vector, a message) alive.
struct Bytes {
  std::span<const std::byte> view;
  std::shared_ptr<const void> owner;

  /// Takes over a contiguous container.
  template <class Container>
  static Bytes holding(Container container) {
    auto held = std::make_shared<const Container>(std::move(container));
    return {std::as_bytes(std::span(*held)), held};
  }

  Bytes part(size_t offset, size_t size) const { return {view.subspan(offset, size), owner}; }

  std::string_view text() const {
    return {reinterpret_cast<const char*>(view.data()), view.size()};
  }
};

}  // namespace om2
