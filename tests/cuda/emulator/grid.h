#pragma once

#include <cstdint>
#include <span>

#include "module_state.h"
#include "om2/cuda_abi.h"

namespace om2::emulator {

/// Runs a kernel whose parameter is `words`, block after block. Throws if some threads wait at a
/// barrier that others never reach.
void run_grid(ModuleState& state, void* kernel, om2_cuda_grid grid, std::span<const int64_t> words);

}  // namespace om2::emulator
