// The kernels of kernels.h, for a GPU.
#pragma once

#include "compiler/codegen/kernel_text.h"

namespace om2::cuda {

void write_map(const Task& task, KernelText& text);
void write_reduce(const Task& task, KernelText& text);
void write_scatter(const Task& task, KernelText& text);
void write_normalise(const Task& task, KernelText& text);
void write_attention(const Task& task, KernelText& text);
void write_library_call(const Task& task, KernelText& text);

/// A matmul or a convolution, as a call of one of the back end's own kernels.
KernelCall call_built_in(const Task& task, const Plan& plan);

/// Throws Fault::kUnsupported, naming every node that has no kernel here.
void require_kernels(const Graph& graph);

}  // namespace om2::cuda
