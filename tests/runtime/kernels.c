/* Kernels over int64. Operands are a, b and the result; the one scalar is the element count. */
#include "om2/kernel_abi.h"

enum { kCyclesPerElement = 10 };

static void add_blocks(const void* context, om2_i64 begin, om2_i64 end, void* scratch) {
  (void)scratch;
  void* const* operands = ((const om2_kernel_call*)context)->operands;
  const om2_i64* a = operands[0];
  const om2_i64* b = operands[1];
  om2_i64* result = operands[2];
  for (om2_i64 i = begin; i < end; ++i) result[i] = a[i] + b[i];
}

void om2_kernel_add(const om2_kernel_call* call) {
  call->parallel(call, call->scalars[0], kCyclesPerElement, 0, add_blocks, call);
}

void om2_kernel_divide(const om2_kernel_call* call) {
  const om2_i64* a = call->operands[0];
  const om2_i64* b = call->operands[1];
  om2_i64* result = call->operands[2];
  for (om2_i64 i = 0; i < call->scalars[0]; ++i) {
    if (b[i] == 0) *call->failure = OM2_KERNEL_DIVISION_BY_ZERO;
    result[i] = b[i] == 0 ? 0 : a[i] / b[i];
  }
}

/* Adds, with a[0] bytes of shared scratch and a[1] bytes for each thread. */
void om2_kernel_hungry(const om2_kernel_call* call) {
  const om2_i64* a = call->operands[0];
  if (!call->shared_scratch(call, a[0])) return;
  call->parallel(call, call->scalars[0], kCyclesPerElement, a[1], add_blocks, call);
}

/* Gives zeros, but first sets b[0] and waits for another thread to set b[1]. */
void om2_kernel_gated(const om2_kernel_call* call) {
  om2_i64* b = call->operands[1];
  om2_i64* result = call->operands[2];
  __atomic_store_n(&b[0], 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&b[1], __ATOMIC_SEQ_CST) == 0) __builtin_ia32_pause();
  for (om2_i64 i = 0; i < call->scalars[0]; ++i) result[i] = 0;
}
