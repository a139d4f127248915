#include "compiler/toolchain/content_id.h"

#include <fmt/core.h>
#include <openssl/sha.h>

#include "base/error.h"

namespace om2 {

ContentId content_id(std::span<const std::byte> bytes) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  require_invariant(SHA256(data, bytes.size(), digest) != nullptr, "OpenSSL's SHA-256 failed");
  ContentId id;
  for (const unsigned char byte : digest) id += fmt::format("{:02x}", byte);
  return id;
}

ContentId content_id_of_parts(const std::vector<std::string_view>& parts) {
  std::string joined;
  for (const std::string_view part : parts) joined += fmt::format("{}:{}", part.size(), part);
  return content_id(std::as_bytes(std::span(joined)));
}

}  // namespace om2
