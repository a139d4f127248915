#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/error.h"
#include "om2/om2.h"
#include "runtime/inputs.h"

namespace om2::runtime {

/// The caller's workspace is too small.
struct ShortWorkspace : Error {
  /// Unless `exact`, the run may need more than `needed` further on.
  ShortWorkspace(size_t given, size_t needed, bool exact);

  size_t needed;
};

/// Lays a run's tensors out in the caller's workspace: the local buffers of the segment in hand at
/// the bottom, and held buffers from the top down. Where they go does not depend on the workspace's
/// size or address, so one run tells what every run like it needs.
class LentArena {
 public:
  /// Puts the arena to use for as long as it lives, if `memory` is anything. Throws
  /// Fault::kArgument if that overlaps an input or the workspace of another run under way.
  class Loan {
   public:
    Loan(LentArena& arena, om2_memory memory, const Inputs& inputs, Purpose purpose)
        : arena_(arena) {
      if (memory.data != nullptr || memory.bytes != 0) arena.begin(memory, inputs, purpose);
    }
    ~Loan() {
      if (arena_.active_) arena_.end();
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

   private:
    LentArena& arena_;
  };

  /// Memory for a held buffer. A run that wants only shapes gets null data.
  struct Piece {
    std::byte* data = nullptr;
    int64_t size = 0;
    int64_t depth = 0;  // How far its end lies below the top.
  };

  bool active() const { return active_; }

  /// These two throw ShortWorkspace.
  std::byte* for_locals(int64_t bytes);
  Piece take(int64_t bytes);
  void give_back(const Piece& piece);

  /// The smallest workspace that would have served the last loan.
  size_t needed() const;

 private:
  void begin(om2_memory memory, const Inputs& inputs, Purpose purpose);
  void end();
  void require_room(int64_t bytes);
  int64_t held_bytes() const;

  bool active_ = false;
  om2_memory memory_{};
  std::byte* bottom_ = nullptr;  // Aligned, like the next.
  int64_t room_ = 0;
  int64_t peak_ = 0;
  std::vector<Piece> pieces_;  // By depth.
};

}  // namespace om2::runtime
