#pragma once

#include <vector>

#include "cuda/cudnn_descriptor.h"
#include "cuda/plan.h"

namespace om2::cuda {

/// A convolution as cuDNN's operations, in a pattern that its precompiled engines know: alone, or
/// followed by a residual, a bias and perhaps a ReLU. Throws Declined if it fits neither.
std::vector<Descriptor> operations_of(const om2_cuda_convolution& task);

/// Gives the tensors of those operations their addresses.
Descriptor variant_pack(const om2_cuda_product& product, const Operands& operands, void* workspace);

}  // namespace om2::cuda
