#pragma once

#include <memory>
#include <span>
#include <vector>

#include "archive/reader.h"
#include "om2/program_abi.h"
#include "runtime/device/device_use.h"

namespace om2::runtime {

/// A module's code in an archive, with its hashes checked.
struct ModuleCode {
  std::vector<ContentId> kernels;
  Bytes ptx;
  std::vector<ModuleImages::Binary> binaries;
};

std::vector<ModuleCode> read_modules(const ArchiveReader& archive, const ModelInfo& info);

using DeviceKernels = std::vector<std::shared_ptr<const DeviceKernel>>;

/// As acquire_kernels: a module is loaded only if the device lacks one of its kernels.
DeviceKernels acquire_device_kernels(Device& device, std::span<const ContentId> ids,
                                     std::span<const ModuleCode> modules, size_t bytes_each);

/// Gives the device's copies of the weights that buffers of `tables` name, by weight, and lends
/// them to others if they were `checked`. Of the `host` copies, it leaves only those that variables
/// start as.
std::vector<Bytes> move_weights_to(const DeviceHandle& device, const ArchiveReader& archive,
                                   const ModelInfo& info, const om2_program& tables, bool checked,
                                   std::vector<Bytes>& host);

}  // namespace om2::runtime
