#include "runtime/kernel_store.h"

namespace om2::runtime {

std::vector<KernelStore::Handle> acquire_kernels(std::span<const ContentId> ids,
                                                 std::span<const std::byte> library) {
  std::vector<KernelStore::Handle> kernels;
  kernels.reserve(ids.size());
  std::shared_ptr<const Library> loaded;
  for (const ContentId& id : ids) {
    KernelStore::Handle kernel = KernelStore::find(id);
    if (!kernel) {
      if (!loaded) loaded = std::make_shared<const Library>(library);
      kernel = KernelStore::offer(id, {loaded->function<om2_kernel>("om2_kernel_" + id), loaded});
    }
    kernels.push_back(std::move(kernel));
  }
  return kernels;
}

}  // namespace om2::runtime
