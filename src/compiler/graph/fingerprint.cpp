#include "compiler/graph/fingerprint.h"

#include <xxhash.h>

namespace om2 {

Fingerprint& Fingerprint::add(const Fingerprint& part) {
  const uint64_t words[] = {low, high, part.low, part.high};
  const XXH128_hash_t hash = XXH3_128bits(words, sizeof words);
  return *this = {hash.low64, hash.high64};
}

Fingerprint& Fingerprint::add(std::string_view part) {
  const XXH128_hash_t hash = XXH3_128bits(part.data(), part.size());
  return add(Fingerprint{hash.low64, hash.high64});
}

}  // namespace om2
