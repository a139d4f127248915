#include "memory.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "kernels/integers.h"

namespace om2::emulator {
namespace {

constexpr int64_t kGuardBytes = 1 << 16;
constexpr int64_t kMostGarbage = 64 << 20;  // Tests fill the device with blocks they never touch.
constexpr size_t kMostFreed = 64;
constexpr int kMapFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

int64_t capacity() {
  const char* text = std::getenv("OM2_EMULATED_BYTES");
  return text != nullptr ? std::strtoll(text, nullptr, 10) : int64_t{8} << 30;
}

[[noreturn]] void throw_full(int64_t bytes) {
  throw Error(Fault::kMemory, fmt::format("out of device memory: cannot allocate {} bytes", bytes),
              "unload other models, or raise OM2_EMULATED_BYTES");
}

}  // namespace

std::byte* Memory::allocate(int64_t bytes) {
  require_invariant(bytes >= 0, "a size is negative");
  const std::scoped_lock lock(mutex_);
  if (bytes > capacity() - live_bytes_) throw_full(bytes);
  const int64_t size = kernels::round_up(std::max<int64_t>(bytes, 1), 256);
  const int64_t usable = kernels::round_up(size, getpagesize());
  const size_t mapped = usable + 2 * kGuardBytes;
  auto* pages = static_cast<std::byte*>(mmap(nullptr, mapped, PROT_NONE, kMapFlags, -1, 0));
  if (pages == MAP_FAILED) throw_full(bytes);
  if (mprotect(pages + kGuardBytes, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(pages, mapped);
    throw_full(bytes);
  }
  std::memset(pages + kGuardBytes, 0xFF, std::min(usable, kMostGarbage));
  auto* memory = static_cast<std::byte*>(flip(pages + kGuardBytes + usable - size));
  blocks_[memory] = {bytes, {pages, mapped}};
  live_bytes_ += bytes;
  kept_bytes_ = std::max<int64_t>(kept_bytes_ - bytes, 0);
  return memory;
}

void Memory::free(std::byte* memory) noexcept {
  if (memory == nullptr) return;
  const std::scoped_lock lock(mutex_);
  const auto [bytes, pages] = blocks_.at(memory);
  blocks_.erase(memory);
  live_bytes_ -= bytes;
  kept_bytes_ = blocks_.empty() ? 0 : kept_bytes_ + bytes;
  if (mmap(pages.data(), pages.size(), PROT_NONE, kMapFlags | MAP_FIXED, -1, 0) == MAP_FAILED) {
    std::abort();
  }
  freed_.push_back(pages);
  if (freed_.size() > kMostFreed) {
    munmap(freed_.front().data(), freed_.front().size());
    freed_.pop_front();
  }
}

void Memory::trim() noexcept {
  const std::scoped_lock lock(mutex_);
  kept_bytes_ = 0;
}

int64_t Memory::bytes_in_use() const {
  const std::scoped_lock lock(mutex_);
  return live_bytes_ + kept_bytes_;
}

Device::Place Memory::place_of(const void* address) const {
  const uintptr_t mark = std::bit_cast<uintptr_t>(address) >> kMarkShift << kMarkShift;
  if (mark == 0) return Device::Place::kHost;
  return mark == mark_ ? Device::Place::kHere : Device::Place::kOtherDevice;
}

void* Memory::flip(const void* address) const {
  return address == nullptr ? nullptr
                            : std::bit_cast<void*>(std::bit_cast<uintptr_t>(address) ^ mark_);
}

void* Memory::reach(const void* address, size_t bytes) const {
  if (place_of(address) == Device::Place::kHost) return const_cast<void*>(address);
  const auto* start = static_cast<const std::byte*>(address);
  const std::scoped_lock lock(mutex_);
  auto block = blocks_.upper_bound(start);
  require_invariant(block != blocks_.begin(), "a copy lies outside the device's memory");
  --block;
  require_invariant(start + bytes <= block->first + block->second.bytes,
                    "a copy lies outside the device's memory");
  return flip(address);
}

void Memory::copy(void* target, const void* source, size_t bytes) const {
  if (bytes == 0) return;
  const auto to = std::bit_cast<uintptr_t>(target);
  const auto from = std::bit_cast<uintptr_t>(source);
  require_invariant(std::max(to, from) - std::min(to, from) >= bytes, "a copy overlaps itself");
  std::memcpy(reach(target, bytes), reach(source, bytes), bytes);
}

}  // namespace om2::emulator
