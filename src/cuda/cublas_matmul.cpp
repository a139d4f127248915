// cuBLASLt's matrices are column-major, so it sees ours transposed and computes b' a' = (a b)'. Its
// A is our b, and its bias, which has an element for each row, runs along our columns.
#include "cuda/cublas_matmul.h"

#include <cublasLt.h>
#include <fmt/core.h>

#include <algorithm>

namespace om2::cuda {
namespace {

constexpr uint64_t kMostWorkspace = 32 << 20;
constexpr int64_t kMostBatch = 65535;  // Some kernels put it on the grid's third axis.

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw_device_full(call);
  const std::string cause = fmt::format("{} failed: {}", call, cublasLtGetStatusName(status));
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE) {
    throw Declined(cause);
  }
  throw library_error(cause);
}

template <class T>
void set(cublasLtMatrixLayoutOpaque_t& layout, cublasLtMatrixLayoutAttribute_t name, T value) {
  OM2_CHECKED(cublasLtMatrixLayoutSetAttribute, &layout, name, &value, sizeof(T));
}

template <class T>
void set(cublasLtMatmulDescOpaque_t& operation, cublasLtMatmulDescAttributes_t name, T value) {
  OM2_CHECKED(cublasLtMatmulDescSetAttribute, &operation, name, static_cast<const void*>(&value),
              sizeof(T));
}

template <class T>
void set(cublasLtMatmulPreferenceOpaque_t& wishes, cublasLtMatmulPreferenceAttributes_t name,
         T value) {
  OM2_CHECKED(cublasLtMatmulPreferenceSetAttribute, &wishes, name, &value, sizeof(T));
}

cublasLtMatrixLayoutOpaque_t layout_of(const om2_cuda_matrices& matrices, int64_t type,
                                       int64_t batch, int64_t rows, int64_t columns) {
  if (std::max({rows, columns, matrices.leading}) > INT32_MAX) throw Declined("a huge matrix");
  if (matrices.transposed == 0) std::swap(rows, columns);
  const cudaDataType_t data_type = type == OM2_FLOAT32   ? CUDA_R_32F
                                   : type == OM2_FLOAT16 ? CUDA_R_16F
                                                         : CUDA_R_16BF;
  cublasLtMatrixLayoutOpaque_t layout{};
  OM2_CHECKED(cublasLtMatrixLayoutInit, &layout, data_type, rows, columns, matrices.leading);
  if (batch > 1) {
    set<int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
    set<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.batch_stride);
  }
  return layout;
}

cublasLtMatmulDescOpaque_t operation_of(const om2_cuda_matmul& task, const void* bias) {
  const om2_cuda_product& product = task.product;
  const bool tf32 = product.factor_type == OM2_FLOAT32 && product.allows_tf32 != 0;
  cublasLtMatmulDescOpaque_t operation{};
  OM2_CHECKED(cublasLtMatmulDescInit, &operation,
              tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F);
  set(operation, CUBLASLT_MATMUL_DESC_TRANSA, task.b.transposed != 0 ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(operation, CUBLASLT_MATMUL_DESC_TRANSB, task.a.transposed != 0 ? CUBLAS_OP_T : CUBLAS_OP_N);
  constexpr cublasLtEpilogue_t kEpilogues[2][2] = {
      {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_RELU},
      {CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU_BIAS}};
  set(operation, CUBLASLT_MATMUL_DESC_EPILOGUE,
      kEpilogues[product.has_bias != 0][product.has_relu != 0]);
  if (product.has_bias != 0) set(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  return operation;
}

/// The bytes from one matrix of a batch to the next.
struct BatchSteps {
  explicit BatchSteps(const om2_cuda_matmul& task) {
    if (task.batch == 1) return;
    const om2_cuda_product& product = task.product;
    a = task.a.batch_stride * element_bytes(product.factor_type);
    b = task.b.batch_stride * element_bytes(product.factor_type);
    result = task.result.batch_stride * element_bytes(product.result_type);
    if (product.has_residual != 0) {
      residual = task.residual.batch_stride * element_bytes(product.result_type);
    }
  }

  Operands advanced(const Operands& operands, int64_t matrices) const {
    return {.result = static_cast<char*>(operands.result) + matrices * result,
            .a = static_cast<const char*>(operands.a) + matrices * a,
            .b = static_cast<const char*>(operands.b) + matrices * b,
            .bias = operands.bias,
            .residual = static_cast<const char*>(operands.residual) + matrices * residual};
  }

  int64_t result = 0, a = 0, b = 0, residual = 0;
};

cublasLtMatmulPreferenceOpaque_t wishes_for(const om2_cuda_product& product,
                                            const Operands& operands, const BatchSteps& steps) {
  cublasLtMatmulPreferenceOpaque_t wishes{};
  OM2_CHECKED(cublasLtMatmulPreferenceInit, &wishes);
  set(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspace);
  if (product.result_type != OM2_FLOAT32) {  // The other schemes round partial sums to it.
    set<uint32_t>(wishes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                  CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  }
  const uint32_t of_result = alignment_of(operands.result, steps.result);
  set(wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(operands.b, steps.b));
  set(wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(operands.a, steps.a));
  set(wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
      product.has_residual != 0 ? alignment_of(operands.residual, steps.residual) : of_result);
  set(wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, of_result);
  return wishes;
}

/// For `batch` of the task's matrices. It is not launched.
Plan plan_part(cublasLtHandle_t handle, const om2_cuda_matmul& task, int64_t batch,
               const FirstLaunch& first) {
  const om2_cuda_product& product = task.product;
  const bool adds = product.has_residual != 0;
  auto operation = operation_of(task, first.operands.bias);
  auto a = layout_of(task.b, product.factor_type, batch, task.k, task.n);
  auto b = layout_of(task.a, product.factor_type, batch, task.m, task.k);
  auto c =
      layout_of(adds ? task.residual : task.result, product.result_type, batch, task.m, task.n);
  auto d = layout_of(task.result, product.result_type, batch, task.m, task.n);
  auto wishes = wishes_for(product, first.operands, BatchSteps(task));
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  OM2_CHECKED(cublasLtMatmulAlgoGetHeuristic, handle, &operation, &a, &b, &c, &d, &wishes, 1, &best,
              &found);
  if (found == 0) throw Declined("no algorithm");
  const uint64_t workspace_bytes = best.workspaceSize == 0 ? 0 : kMostWorkspace;
  void* workspace = first.workspace(workspace_bytes);

  return [=](const Operands& operands, CUstream stream) mutable {
    if (product.has_bias != 0) set(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, operands.bias);
    const float alpha = scale_of(product);
    const float beta = adds ? 1 : 0;
    OM2_CHECKED(cublasLtMatmul, handle, &operation, &alpha, operands.b, &a, operands.a, &b, &beta,
                adds ? operands.residual : operands.result, &c, operands.result, &d, &best.algo,
                workspace, workspace_bytes, stream);
  };
}

}  // namespace

CublasHandle new_cublas_handle() try {
  cublasLtHandle_t handle = nullptr;
  OM2_CHECKED(cublasLtCreate, &handle);
  return own(handle, cublasLtDestroy);
} catch (const Declined& error) {
  throw library_error(error.cause());  // No slower way should hide this.
}

Plan plan_matmul(cublasLtContext* handle, const om2_cuda_matmul& task, const FirstLaunch& first) {
  if (task.k == 0) throw Declined("an empty sum");
  // The heuristic may choose a kernel that faults on any other bias.
  if (task.product.has_bias != 0 && alignment_of(first.operands.bias) < kMostAlignment) {
    throw Declined("a misaligned bias");
  }
  if (task.batch <= kMostBatch) return first.tried(plan_part(handle, task, task.batch, first));

  const int64_t full_parts = (task.batch - 1) / kMostBatch;
  const Plan full = plan_part(handle, task, kMostBatch, first);
  const Plan last = plan_part(handle, task, task.batch - full_parts * kMostBatch, first);
  return first.tried([=, steps = BatchSteps(task)](const Operands& operands, CUstream stream) {
    for (int64_t part = 0; part <= full_parts; ++part) {
      (part < full_parts ? full : last)(steps.advanced(operands, part * kMostBatch), stream);
    }
  });
}

}  // namespace om2::cuda
