#include "runtime/target_choice.h"

#include <fmt/core.h>

#include "base/error.h"
#include "runtime/device/back_end.h"

namespace om2::runtime {
namespace {

void add_to_list(std::string& list, std::string_view item) {
  if (!list.empty()) list += ", ";
  list += item;
}

bool means_any(const char* target) {
  return target == nullptr || std::string_view(target) == "native";
}

std::string targets_in(const ArchiveReader& archive) {
  std::string list;
  for (const Target& target : archive.targets()) add_to_list(list, target.name);
  return list;
}

}  // namespace

std::optional<int> choose_gpu(const ArchiveReader& archive, const om2_load_options& options) {
  const bool is_targeted = !means_any(options.target);
  const bool implies_gpu = is_targeted ? std::string_view(options.target).starts_with("cuda")
                                       : archive.device() == DeviceKind::kCuda;
  const char* implied = implies_gpu ? "cuda" : kCpuName;
  const char* name = options.device != nullptr ? options.device : implied;
  const std::optional<int> gpu = gpu_named(name);
  if (is_targeted && gpu.has_value() != implies_gpu) {
    throw Error(Fault::kArgument,
                fmt::format("the target '{}' is not for the device '{}'", options.target, name),
                "give only one of the two");
  }
  if (archive.serves(gpu ? DeviceKind::kCuda : DeviceKind::kCpu)) return gpu;
  throw Error(Fault::kTarget,
              fmt::format("'{}' holds no code for the device '{}', only for {}", archive.name(),
                          name, targets_in(archive)),
              fmt::format("load it on the device {}, or compile the model again with --target {}",
                          gpu ? kCpuName : "cuda", gpu ? "cuda" : "native"));
}

const Target& choose_target(const ArchiveReader& archive, const char* name) {
  const bool any = means_any(name);
  const Target* best = nullptr;
  std::string lacking;
  for (const Target& target : archive.targets()) {
    if (target.device() != archive.device() || (!any && target.name != name)) continue;
    if (target.device() == DeviceKind::kCuda) return target;
    std::string missing;
    for (const std::string& feature : missing_features(target)) add_to_list(missing, feature);
    if (!missing.empty()) {
      add_to_list(lacking, fmt::format("{} (it lacks {})", target.name, missing));
    } else if (best == nullptr || target.features.size() > best->features.size()) {
      best = &target;
    }
  }
  if (best != nullptr) return *best;
  if (lacking.empty()) {
    throw Error(Fault::kTarget,
                fmt::format("'{}' holds no code for the target '{}', only for {}", archive.name(),
                            name, targets_in(archive)),
                "choose one of those, or compile the model again with that --target");
  }
  throw Error(Fault::kTarget,
              fmt::format("'{}': this CPU cannot run the code for {}", archive.name(), lacking),
              fmt::format("compile the model again with --target {}", target_named("native").name));
}

}  // namespace om2::runtime
