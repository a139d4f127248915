#include "runtime/device/device_program.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "archive/damage.h"
#include "runtime/memory.h"
#include "runtime/store.h"
#include "runtime/weight_store.h"

namespace om2::runtime {
namespace {

using DeviceKernelStore = Store<DeviceKernel, OM2_STORE_KERNELS>;

Bytes uploaded(const DeviceHandle& handle, const StoredWeight& stored, const Bytes& host,
               bool checked) {
  Device& device = handle->device;
  const std::string key = weight_key(stored) + '/' + device.name();
  WeightStore::Handle shared = WeightStore::find(key);
  if (!shared) {
    const size_t size = host.view.size();
    const auto memory = std::make_shared<const Memory>(Memory::on(handle, std::ssize(host.view)));
    if (size > 0) device.copy(memory->data(), host.view.data(), size);
    Bytes own = {{memory->data(), size}, memory};
    if (!checked) return own;
    shared = WeightStore::offer(key, std::make_shared<const Bytes>(own),
                                {memory->data(), size, device.name().c_str()});
  }
  return {shared->view, shared};
}

}  // namespace

std::vector<ModuleCode> read_modules(const ArchiveReader& archive, const ModelInfo& info) {
  std::vector<ModuleCode> modules;
  modules.reserve(info.modules.size());
  for (const ModuleInfo& module : info.modules) {
    ModuleCode& code = modules.emplace_back(ModuleCode{module.kernels, archive.ptx(module)});
    for (const int architecture : module.architectures) {
      code.binaries.push_back({architecture, archive.cubin(module, architecture).view});
    }
  }
  return modules;
}

DeviceKernels acquire_device_kernels(Device& device, std::span<const ContentId> ids,
                                     std::span<const ModuleCode> modules, size_t bytes_each) {
  std::vector<std::shared_ptr<const DeviceModule>> loaded(modules.size());
  const auto load = [&](const ContentId& id) {
    const auto code = std::ranges::find_if(
        modules, [&](const ModuleCode& module) { return std::ranges::count(module.kernels, id); });
    if (code == modules.end()) throw_damaged("none of its modules has the kernel " + id);
    std::shared_ptr<const DeviceModule>& module = loaded[code - modules.begin()];
    if (!module) module = device.load({code->binaries, code->ptx.view});
    return module->kernel(id);
  };
  const auto acquire = [&](const ContentId& id) {
    if (auto built_in = device.built_in_kernel(id)) return built_in;
    const std::string key = id + '/' + device.name();
    if (auto present = DeviceKernelStore::find(key)) return present;
    const std::shared_ptr<const DeviceKernel> own = load(id);
    return DeviceKernelStore::offer(key, own, {own->address(), bytes_each, device.name().c_str()});
  };

  std::unordered_map<std::string_view, DeviceKernelStore::Handle> acquired;  // `ids` may repeat.
  DeviceKernels kernels;
  kernels.reserve(ids.size());
  for (const ContentId& id : ids) {
    DeviceKernelStore::Handle& kernel = acquired[id];
    if (!kernel) kernel = acquire(id);
    kernels.push_back(kernel);
  }
  return kernels;
}

std::vector<Bytes> move_weights_to(const DeviceHandle& device, const ArchiveReader& archive,
                                   const ModelInfo& info, const om2_program& tables, bool checked,
                                   std::vector<Bytes>& host) {
  std::vector<Bytes> kept(host.size());
  for (const VariableInfo& variable : info.variables) {
    if (variable.weight && *variable.weight < host.size()) {
      kept[*variable.weight] = host[*variable.weight];
    }
  }
  std::unordered_map<std::string_view, Bytes> by_id;  // The ids may repeat.
  std::vector<Bytes> weights(host.size());
  for (const om2_buffer& buffer : std::span(tables.buffers, tables.buffer_count)) {
    if (buffer.kind != OM2_BUFFER_WEIGHT) continue;
    const ContentId& id = info.weights[buffer.index];
    Bytes& weight = by_id[id];
    if (!weight.owner) weight = uploaded(device, archive.weight(id), host[buffer.index], checked);
    weights[buffer.index] = weight;
  }
  host = std::move(kept);
  return weights;
}

}  // namespace om2::runtime
