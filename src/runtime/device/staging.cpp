#include "runtime/device/staging.h"

#include <fmt/core.h>

#include "base/error.h"

namespace om2::runtime {

constexpr uintptr_t kKernelAlignment = 16;  // As om2/cuda_abi.h promises.

Staging::Staging(const Interface& interface, const Site& site)
    : site_(site),
      inputs_(stages_for(interface.inputs())),
      outputs_(stages_for(interface.outputs())) {}

std::vector<Staging::Stage> Staging::stages_for(const std::vector<Port>& ports) {
  std::vector<Stage> stages;
  for (const Port& port : ports) {
    while (stages.size() < port.end_tensor()) stages.push_back({&port});
  }
  return stages;
}

void* Staging::input(const Inputs& inputs, size_t tensor) {
  const void* data = inputs.data(tensor);
  void* address = address_for(inputs_[tensor], "input", data, inputs.bytes(tensor));
  if (address != data) site_.copy(address, data, inputs.bytes(tensor));
  return address;
}

void* Staging::output(const Outputs& outputs, size_t tensor) {
  const auto [data, bytes] = outputs.memory(tensor);
  void* address = address_for(outputs_[tensor], "output", data, bytes);
  if (address != data) deliveries_.push_back({data, address, bytes});
  return address;
}

void Staging::deliver_outputs() const {
  for (const auto& [target, source, bytes] : deliveries_) site_.copy(target, source, bytes);
}

void* Staging::address_for(Stage& stage, std::string_view role, const void* data, size_t bytes) {
  if (bytes == 0) return site_.empty;
  const Device& device = site_.device->device;
  const Device::Place place = device.place_of(data);
  if (place == Device::Place::kOtherDevice) {
    throw Error(Fault::kArgument,
                fmt::format("{} '{}' is in the memory of another GPU, but the model runs on {}",
                            role, stage.port->name, device.name()),
                "use the memory of that device or of the host, or load the model on the other GPU");
  }
  if (place == Device::Place::kHere && reinterpret_cast<uintptr_t>(data) % kKernelAlignment == 0) {
    return const_cast<void*>(data);
  }
  return stage.memory.reserve(static_cast<int64_t>(bytes), site_.device);
}

}  // namespace om2::runtime
