#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "om2/kernel_abi.h"
#include "runtime/library.h"
#include "runtime/store.h"

namespace om2::runtime {

struct Kernel {
  om2_kernel function;
  std::shared_ptr<const Library> library;
};

using KernelStore = Store<Kernel>;

/// Kernels that are in the process already run from where they are. `library` is loaded only if
/// some are not.
std::vector<KernelStore::Handle> acquire_kernels(std::span<const ContentId> ids,
                                                 std::span<const std::byte> library);

}  // namespace om2::runtime
