// The built-in kernels, as plain loops on the host's memory. They throw if a launch breaks a
// promise of om2/cuda_abi.h.
#pragma once

#include <span>

#include "om2/cuda_abi.h"

namespace om2::emulator {

void matmul(const om2_cuda_matmul& task, std::span<void* const> operands);
void convolution(const om2_cuda_convolution& task, std::span<void* const> operands);

}  // namespace om2::emulator
