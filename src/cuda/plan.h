// How products are planned. A library may decline one as late as at its first launch, so every
// function that makes a plan also launches it.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <string>

#include "cuda/driver.h"
#include "cuda/operands.h"
#include "om2/om2.h"

namespace om2::cuda {

/// Launches one product, on operands that are aligned as those for which it was made.
using Plan = std::function<void(const Operands&, CUstream)>;

/// Thrown when a library has no way to do what is asked. Nothing but the result has been written.
struct Declined : Error {
  explicit Declined(const std::string& why) : Error(library_error(why)) {}
};

/// Gives an empty plan if `make` is declined.
template <class Make>
Plan unless_declined(const Make& make) try {
  return make();
} catch (const Declined&) {
  return {};
}

/// The launch for which a plan is made.
struct FirstLaunch {
  Operands operands;
  CUstream stream;
  /// Memory that lasts as long as the plan, and that the queue's other plans use too.
  std::function<void*(int64_t bytes)> workspace;

  Plan tried(Plan plan) const {
    plan(operands, stream);
    return plan;
  }
};

/// No kernel asks for more, and results should not depend on where a buffer happens to lie.
constexpr uint32_t kMostAlignment = 16;

/// That of an address, and of all that are multiples of `step` bytes on from it.
inline uint32_t alignment_of(const void* address, int64_t step = 0) {
  return 1U << std::countr_zero(reinterpret_cast<uintptr_t>(address) | step | kMostAlignment);
}

inline int64_t element_bytes(int64_t type) { return type == OM2_FLOAT32 ? 4 : 2; }

inline bool has_epilogue(const om2_cuda_product& product) {
  return product.has_bias != 0 || product.has_residual != 0 || product.has_relu != 0;
}

inline float scale_of(const om2_cuda_product& product) {
  return std::bit_cast<float>(static_cast<uint32_t>(product.scale_bits));
}

}  // namespace om2::cuda
