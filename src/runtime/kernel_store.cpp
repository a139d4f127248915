#include "runtime/kernel_store.h"

#include <string_view>
#include <unordered_map>

namespace om2::runtime {

std::vector<KernelStore::Handle> acquire_kernels(std::span<const ContentId> ids,
                                                 std::span<const std::byte> library,
                                                 size_t bytes_each) {
  std::shared_ptr<const Library> loaded;
  const auto load = [&](const ContentId& id) {
    if (!loaded) loaded = std::make_shared<const Library>(library);
    const auto function = loaded->function<om2_kernel>("om2_kernel_" + id);
    return KernelStore::offer(id, std::make_shared<const Kernel>(Kernel{function, loaded}),
                              {reinterpret_cast<const void*>(function), bytes_each});
  };

  std::unordered_map<std::string_view, KernelStore::Handle> acquired;  // `ids` may repeat.
  std::vector<KernelStore::Handle> kernels;
  kernels.reserve(ids.size());
  for (const ContentId& id : ids) {
    KernelStore::Handle& kernel = acquired[id];
    if (!kernel) kernel = KernelStore::find(id);
    if (!kernel) kernel = load(id);
    kernels.push_back(kernel);
  }
  return kernels;
}

}  // namespace om2::runtime
