#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "archive/reader.h"
#include "base/bytes.h"
#include "loader/library.h"
#include "om2/om2.h"
#include "om2/program_abi.h"
#include "runtime/custom_node.h"
#include "runtime/device/device_program.h"
#include "runtime/interface.h"
#include "runtime/kernel_store.h"

namespace om2::runtime {

/// Everything that a run reads and never changes. Its handles are its members, so a load that fails
/// halfway gives back what it took.
struct Program {
  /// Apart from `device`, so that the device is trimmed whatever outlives the model. It goes last.
  std::unique_ptr<const DeviceUse> own_use;
  DeviceHandle device;  // Null on the CPU.
  ArchiveReader archive;
  size_t model = 0;  // Which of the archive's.
  std::shared_ptr<const Interface> interface;
  std::vector<Bytes> weights;  // With a device, only those that variables start as.
  std::vector<KernelStore::Handle> kernels;
  std::vector<Bytes> device_weights;
  DeviceKernels device_kernels;
  RestoredNodes custom_nodes;
  Library host;
  const om2_program* tables = nullptr;
};

/// Checks every hash that `options` asks for before it runs any of the archive's code.
Program load_program(ArchiveReader archive, const om2_load_options& options);

}  // namespace om2::runtime
