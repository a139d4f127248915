/* The contract between the runtime and the kernels in an archive. A kernel library exports one
 * om2_kernel per id, as om2_kernel_<id in hex>. It grows by the rules of program_abi.h, and stands
 * apart because its text is part of every kernel's id. */
#ifndef OM2_KERNEL_ABI_H
#define OM2_KERNEL_ABI_H

#ifdef __cplusplus
extern "C" {
#endif

typedef __INT32_TYPE__ om2_i32;
typedef __UINT32_TYPE__ om2_u32;
typedef __INT64_TYPE__ om2_i64;

/* Why a kernel gave up. It still stays within its buffers. */
enum {
  OM2_KERNEL_INDEX_OUT_OF_RANGE = 1,
  OM2_KERNEL_DIVISION_BY_ZERO = 2,
  OM2_KERNEL_INVALID_VALUE = 3
};

typedef struct om2_kernel_call om2_kernel_call;

/* Works on blocks [begin, end). `scratch` belongs to the thread and is aligned to 64 bytes. */
typedef void (*om2_block_function)(const void* context, om2_i64 begin, om2_i64 end, void* scratch);

struct om2_kernel_call {
  om2_u32 struct_size;
  om2_i32 threads; /* The most threads that `parallel` will use. Must not change any result. */
  void* const* operands;
  const om2_i64* scalars;
  om2_i32* failure; /* Any thread may store an OM2_KERNEL_* here, atomically. */
  /* Covers blocks [0, blocks) with calls of `function` and returns when all are done. Not to be
   * nested. `block_cycles` estimates the time of one block. When the scratch cannot be allocated,
   * nothing is called and the run fails. */
  void (*parallel)(const om2_kernel_call* call, om2_i64 blocks, om2_i64 block_cycles,
                   om2_i64 scratch_bytes, om2_block_function function, const void* context);
  /* Memory for the whole kernel, aligned to 64 bytes; valid until the kernel returns or asks again.
   * Null means that the run has failed and the kernel should return. */
  void* (*shared_scratch)(const om2_kernel_call* call, om2_i64 bytes);
};

typedef void (*om2_kernel)(const om2_kernel_call* call);

#ifdef __cplusplus
}
#endif

#endif /* OM2_KERNEL_ABI_H */
