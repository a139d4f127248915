// What a kernel asks of the runtime.
#pragma once

#include "kernels/vec.h"
#include "om2/kernel_abi.h"

namespace om2::kernels {

using Call = const om2_kernel_call*;

/// Runs `work(begin, end, scratch)` over blocks [0, blocks) on the runtime's threads.
template <class Work>
OM2_INLINE void parallel(Call call, i64 blocks, i64 block_cycles, i64 scratch_bytes,
                         const Work& work) {
  call->parallel(
      call, blocks, block_cycles, scratch_bytes,
      [](const void* context, i64 begin, i64 end, void* scratch) {
        // A copy: no store can alias it, so what it captured stays in registers.
        const Work local = *static_cast<const Work*>(context);
        local(begin, end, scratch);
      },
      &work);
}

/// Makes the run fail, with an OM2_KERNEL_* reason, once this kernel has returned.
inline void fail(Call call, i32 reason) {
  __atomic_store_n(call->failure, reason, __ATOMIC_RELAXED);
}

}  // namespace om2::kernels
