#pragma once

#include <string>
#include <vector>

#include "compiler/toolchain/toolchain.h"

namespace om2 {

struct CudaModule {
  ContentId id;
  std::vector<ContentId> kernels;
  Bytes ptx;
  std::vector<Bytes> cubins;  // In the order of the architectures.
};

struct CudaBinaries {
  std::vector<std::vector<ContentId>> ids;  // By model, in the order of Sources::cuda_kernels.
  std::vector<CudaModule> modules;
};

/// As build_binaries, with nvcc: $OM2_NVCC, or else the one on PATH or in /usr/local/cuda/bin.
CudaBinaries build_cuda_kernels(const std::vector<Sources>& models,
                                const std::vector<int>& architectures, const Progress& progress);

/// Writes them and the headers that they include into `folder`.
void save_cuda_sources(const std::vector<KernelSource>& kernels, const std::string& folder);

}  // namespace om2
