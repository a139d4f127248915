#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "loader/library.h"
#include "om2/kernel_abi.h"
#include "runtime/store.h"

namespace om2::runtime {

struct Kernel {
  om2_kernel function;
  std::shared_ptr<const Library> library;
};

using KernelStore = Store<Kernel, OM2_STORE_KERNELS>;

/// Kernels that are in the process already run from where they are. `library` is loaded only if
/// some are not. `bytes_each` is for the statistics.
std::vector<KernelStore::Handle> acquire_kernels(std::span<const ContentId> ids,
                                                 std::span<const std::byte> library,
                                                 size_t bytes_each);

}  // namespace om2::runtime
