#pragma once

#include <compare>
#include <cstdint>
#include <string_view>

namespace om2 {

/// A 128-bit hash of a structure. Within one compile, equal fingerprints mean equal structures,
/// which lets expressions that share parts be compared without walking them.
struct Fingerprint {
  uint64_t low = 0;
  uint64_t high = 0;

  Fingerprint& add(const Fingerprint& part);
  Fingerprint& add(int64_t part) { return add(Fingerprint{static_cast<uint64_t>(part), 1}); }
  Fingerprint& add(std::string_view part);

  auto operator<=>(const Fingerprint&) const = default;
};

}  // namespace om2
