#pragma once

#include <cstdint>

namespace om2::runtime {

/// While it lives, this thread rounds to nearest, keeps denormals and traps nothing, whatever the
/// application has set. Otherwise a result would depend on the thread that computed it.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() : saved_(__builtin_ia32_stmxcsr()) {
    if (differs()) __builtin_ia32_ldmxcsr(kDefault);
  }
  ~DefaultFloatEnvironment() {
    if (differs()) __builtin_ia32_ldmxcsr(saved_);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  static constexpr uint32_t kDefault = 0x1f80;
  static constexpr uint32_t kStatusFlags = 0x3f;

  bool differs() const { return (saved_ & ~kStatusFlags) != kDefault; }

  uint32_t saved_;
};

}  // namespace om2::runtime
