/* The contract between the CUDA back end and the tasks of an archive's CUDA program. Stored
 * archives depend on it for ever. A task's scalars begin with one of the structs below, whose
 * fields are all om2_i64; later versions only add fields at the end, for which zero means "as
 * before".
 *
 * Every buffer starts at a multiple of 16 bytes. */
#ifndef OM2_CUDA_ABI_H
#define OM2_CUDA_ABI_H

#include "om2/kernel_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Generated kernels. A module exports each as om2_kernel_<id in hex>. ---- */

/* This one never grows: the kernel's own scalars follow it. */
typedef struct om2_cuda_grid {
  om2_i64 blocks;  /* With none, nothing is launched. At most 2^31 - 1. */
  om2_i64 threads; /* In each block. */
} om2_cuda_grid;

/* A kernel has one parameter, passed by value: this, its operands, and its own scalars. */
typedef struct om2_cuda_call {
  /* Unless it is nonzero already, a kernel that gives up stores task * 256 + OM2_KERNEL_* here. */
  om2_i64* failure;
  om2_i64 task;
} om2_cuda_call;

/* ---- Products, which NVIDIA's libraries compute. These names stand in place of kernel ids. ----
 *
 * The operands are the result, the two factors, and then the bias and the residual if there are
 * any. Sums are made in float32, and result = relu(scale * sum + bias[column] + residual). Any
 * extent may be zero, and an empty sum is zero. */

typedef struct om2_cuda_product {
  om2_i64 factor_type; /* OM2_FLOAT32, OM2_FLOAT16 or OM2_BFLOAT16. */
  om2_i64 result_type; /* The same or, for a matmul, OM2_FLOAT32. Also of bias and residual. */
  om2_i64 allows_tf32; /* float32 factors may be rounded to TensorFloat-32. */
  om2_i64 scale_bits;  /* Of a float. */
  om2_i64 has_bias, has_residual, has_relu;
} om2_cuda_product;

/* In elements. Element (row, column) of matrix i is at i * batch_stride + row * leading + column,
 * or with row and column exchanged if it is transposed. `leading` is at least the extent of the
 * contiguous axis. The batch_stride of a factor or a residual may be zero. */
typedef struct om2_cuda_matrices {
  om2_i64 batch_stride, leading;
  om2_i64 transposed; /* Only a factor can be. */
} om2_cuda_matrices;

/* [batch, m, k] times [batch, k, n]. */
#define OM2_CUDA_MATMUL "matmul"
typedef struct om2_cuda_matmul {
  om2_cuda_product product;
  om2_i64 batch, m, n, k;
  om2_cuda_matrices result, a, b, residual;
} om2_cuda_matmul;

typedef struct om2_cuda_window {
  om2_i64 input, output, taps, stride, dilation;
  om2_i64 pad; /* On both sides: output = (input + 2 pad - dilation (taps - 1) - 1) / stride + 1. */
} om2_cuda_window;

/* A cross-correlation. All operands are dense and start at multiples of 16 bytes: the input is
 * [batch, d, h, w, in_channels], the filters [out_channels, d, h, w, in_channels / groups], and the
 * result and residual [batch, d, h, w, out_channels]. The column is the output channel. */
#define OM2_CUDA_CONVOLUTION "convolution"
typedef struct om2_cuda_convolution {
  om2_cuda_product product;
  om2_i64 batch, groups, in_channels, out_channels;
  om2_cuda_window d, h, w; /* A missing axis is {1, 1, 1, 1, 1, 0}. */
} om2_cuda_convolution;

#ifdef __cplusplus
}
#endif

#endif /* OM2_CUDA_ABI_H */
