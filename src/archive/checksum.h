#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace om2 {

/// The hash that catches damage: XXH3 of the XXH3s of the chunks, which threads can share out.
uint64_t checksum(std::span<const std::byte> bytes);

/// As 16 hex digits.
std::string checksum_text(uint64_t hash);

/// The steps of checksum().
void append_chunks(std::span<const std::byte> bytes,
                   std::vector<std::span<const std::byte>>& chunks);
uint64_t hash_chunk(std::span<const std::byte> chunk);
uint64_t combine_chunk_hashes(std::span<const uint64_t> hashes);

}  // namespace om2
