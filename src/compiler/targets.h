#pragma once

#include <vector>

#include "compiler/compile.h"
#include "compiler/hardware.h"

namespace om2 {

struct Targets {
  std::vector<Target> cpus;        // The slowest first.
  std::vector<int> gpus;           // Architectures, in order: 90 for compute capability 9.0.
  std::vector<Hardware> programs;  // That each model gets, the CPU's first.
};

/// Reads the options' targets and precision. Throws Fault::kArgument.
Targets choose_targets(const CompileOptions& options);

}  // namespace om2
