#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <span>

#include "device/device.h"

namespace om2::emulator {

/// A device's addresses are the host's with a mark in their upper bits. So the host crashes on
/// them, and a kernel, for which the mark is flipped, crashes on all others. A block starts as
/// NaNs, ends at a guard page, and faults once it is freed.
class Memory {
 public:
  explicit Memory(int device) : mark_(static_cast<uintptr_t>(device + 1) << kMarkShift) {}

  std::byte* allocate(int64_t bytes);
  void free(std::byte* memory) noexcept;
  void trim() noexcept;
  /// With what a pool would keep until trim().
  int64_t bytes_in_use() const;

  Device::Place place_of(const void* address) const;
  /// From the device's address to the host's, and back.
  void* flip(const void* address) const;
  void copy(void* target, const void* source, size_t bytes) const;

 private:
  static constexpr int kMarkShift = 52;

  struct Block {
    int64_t bytes;
    std::span<std::byte> pages;
  };

  /// The host's address for a range in either memory.
  void* reach(const void* address, size_t bytes) const;

  uintptr_t mark_;
  mutable std::mutex mutex_;
  std::map<const std::byte*, Block> blocks_;
  std::deque<std::span<std::byte>> freed_;
  int64_t live_bytes_ = 0;
  int64_t kept_bytes_ = 0;
};

}  // namespace om2::emulator
