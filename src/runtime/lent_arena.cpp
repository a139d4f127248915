#include "runtime/lent_arena.h"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <mutex>

#include "runtime/memory.h"

namespace om2::runtime {
namespace {

/// The workspaces of the runs under way. Two runs in one would silently spoil each other's results.
struct Loans {
  std::mutex mutex;
  std::vector<om2_memory> memory;
};

Loans& loans = *new Loans;  // Never destroyed: other threads may run while the process exits.

[[maybe_unused]] const int kForkHandler =
    pthread_atfork([] { loans.mutex.lock(); }, [] { loans.mutex.unlock(); },
                   [] {
                     loans.memory.clear();
                     loans.mutex.unlock();
                   });

[[noreturn]] void refuse(const std::string& fault, const std::string& remedy) {
  throw Error(Fault::kArgument, "the workspace " + fault, remedy);
}

bool overlaps(om2_memory memory, const om2_value* input) {
  return input != nullptr && input->kind == OM2_TENSOR &&
         overlap(memory.data, memory.bytes, input->data, input->bytes);
}

void enter_loan(om2_memory memory, const Inputs& inputs) {
  if (memory.data == nullptr) refuse("has a size but null data", "point `data` at its memory");
  if (memory.bytes > kMaxBytes) refuse("is larger than any memory", "set `bytes` to its size");
  const std::vector<const om2_value*>& given = inputs.given();
  for (size_t i = 0; i < given.size(); ++i) {
    if (!overlaps(memory, given[i])) continue;
    refuse(given[i]->name != nullptr ? fmt::format("overlaps input '{}'", given[i]->name)
                                     : fmt::format("overlaps input number {}", i),
           "give it memory of its own");
  }
  const std::scoped_lock lock(loans.mutex);
  for (const om2_memory& other : loans.memory) {
    if (!overlap(memory.data, memory.bytes, other.data, other.bytes)) continue;
    refuse("is in use by another run", "give each thread and each stream its own");
  }
  loans.memory.push_back(memory);
}

void strike_loan(om2_memory memory) {
  const std::scoped_lock lock(loans.mutex);
  std::erase_if(loans.memory, [&](const om2_memory& other) {
    return other.data == memory.data && other.bytes == memory.bytes;
  });
}

}  // namespace

ShortWorkspace::ShortWorkspace(size_t given, size_t needed, bool exact)
    : Error(Fault::kArgument,
            fmt::format("the workspace has {} bytes, but the run needs {}{}", given,
                        exact ? "" : "at least ", needed),
            "give a larger one; om2_workspace_size tells the size"),
      needed(needed) {}

void LentArena::begin(om2_memory memory, const Inputs& inputs, Purpose purpose) {
  if (purpose == Purpose::kCompute) enter_loan(memory, inputs);
  active_ = true;
  memory_ = memory;
  // The allowance for alignment is the same at any address, and so is the size needed.
  room_ = std::max<int64_t>(static_cast<int64_t>(memory.bytes) - kAlignment, 0) & -kAlignment;
  bottom_ = static_cast<std::byte*>(memory.data);
  if (bottom_ != nullptr) bottom_ += (0 - reinterpret_cast<uintptr_t>(bottom_)) % kAlignment;
  peak_ = 0;
  pieces_.clear();
}

void LentArena::end() {
  if (memory_.data != nullptr) strike_loan(memory_);
  active_ = false;
}

std::byte* LentArena::for_locals(int64_t bytes) {
  require_room(bytes + held_bytes());
  return bottom_;
}

LentArena::Piece LentArena::take(int64_t bytes) {
  Piece piece = {.size = std::max(aligned_size(bytes), kAlignment)};
  auto next = pieces_.begin();
  for (; next != pieces_.end() && next->depth - piece.depth < piece.size; ++next) {
    piece.depth = next->depth + next->size;
  }
  require_room(piece.depth + piece.size);
  if (bottom_ != nullptr) piece.data = bottom_ + room_ - piece.depth - piece.size;
  return *pieces_.insert(next, piece);
}

void LentArena::give_back(const Piece& piece) {
  pieces_.erase(std::ranges::lower_bound(pieces_, piece.depth, {}, &Piece::depth));
}

size_t LentArena::needed() const { return peak_ > 0 ? peak_ + kAlignment : 0; }

void LentArena::require_room(int64_t bytes) {
  peak_ = std::max(peak_, aligned_size(bytes));
  if (peak_ > room_) throw ShortWorkspace(memory_.bytes, needed(), /*exact=*/false);
}

int64_t LentArena::held_bytes() const {
  return pieces_.empty() ? 0 : pieces_.back().depth + pieces_.back().size;
}

}  // namespace om2::runtime
