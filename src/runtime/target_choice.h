#pragma once

#include <optional>

#include "archive/reader.h"
#include "base/target.h"
#include "om2/om2.h"

namespace om2::runtime {

/// The number of the GPU that the options ask for or the archive needs; none for the CPU. Throws
/// Fault::kArgument if they contradict each other, and kTarget if there is no code for the device.
std::optional<int> choose_gpu(const ArchiveReader& archive, const om2_load_options& options);

/// The archive's target of this name or, given null or "native", its best that the device which it
/// has selected can run.
/// Throws Fault::kTarget, naming what the archive holds or what the CPU lacks.
const Target& choose_target(const ArchiveReader& archive, const char* name);

}  // namespace om2::runtime
