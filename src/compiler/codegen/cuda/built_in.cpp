// The scalars of om2/cuda_abi.h, in the order of its fields.
#include <bit>

#include "compiler/codegen/cuda/kernels.h"
#include "compiler/graph/library_epilogue.h"
#include "compiler/plan/library_products.h"
#include "om2/cuda_abi.h"

namespace om2::cuda {
namespace {

std::vector<Dim> product_fields(const Task& task, const LibraryEpilogue& steps, const Plan& plan) {
  return {static_cast<int64_t>(task.inputs[0]->type),
          static_cast<int64_t>(task.node->output()->type),
          plan.hardware.precision == Precision::kTF32,
          std::bit_cast<uint32_t>(steps.scale),
          steps.bias != nullptr,
          steps.residual != nullptr,
          steps.relu};
}

std::vector<Dim> matmul_fields(const Task& task, const LibraryEpilogue& steps, const Plan& plan) {
  const MatmulAxes axes = matmul_axes(*task.node, plan.storage.at(task.inputs[1]).strides);
  const auto matrices_of = [&](const Value* value, const MatrixAxes& own) {
    return as_matrices(value->shape, plan.storage.at(value), own).value();
  };
  const Matrices result = matrices_of(task.node->output(), axes.left);
  const Matrices a = matrices_of(task.inputs[0], axes.left);
  const Matrices b = matrices_of(task.inputs[1], axes.right);
  const Matrices residual =
      steps.residual != nullptr ? matrices_of(task.inputs.back(), axes.left) : Matrices();
  std::vector<Dim> fields = {result.batch, result.rows, result.columns, a.columns};
  for (const Matrices& matrices : {result, a, b, residual}) {
    fields = join(fields, {matrices.batch_stride, matrices.leading, matrices.transposed});
  }
  return fields;
}

std::vector<Dim> convolution_fields(const Task& task) {
  const Conv& conv = *task.node->as<Conv>();
  const Shape& x = task.inputs[0]->shape;
  const Shape& y = task.node->output()->shape;
  std::vector<Dim> fields = {x[0], conv.groups, x[1], y[1]};
  for (size_t missing = conv.strides.size(); missing < 3; ++missing) {
    fields = join(fields, {1, 1, 1, 1, 1, 0});
  }
  for (size_t axis = 0; axis < conv.strides.size(); ++axis) {
    fields = join(fields, {x[axis + 2], y[axis + 2], task.inputs[1]->shape[axis + 2],
                           conv.strides[axis], conv.dilations[axis], conv.leading_pads[axis]});
  }
  return fields;
}

}  // namespace

KernelCall call_built_in(const Task& task, const Plan& plan) {
  const LibraryEpilogue steps = LibraryEpilogue::of(*task.node);
  const bool is_matmul = task.node->is<MatMul>() || task.algorithm == Algorithm::kPointwise;
  KernelCall call;
  call.source.built_in = is_matmul ? OM2_CUDA_MATMUL : OM2_CUDA_CONVOLUTION;
  call.operands = {operand_for(task.node->output(), plan)};
  for (const Value* input : task.inputs) call.operands.push_back(operand_for(input, plan));
  call.scalars = join(product_fields(task, steps, plan),
                      is_matmul ? matmul_fields(task, steps, plan) : convolution_fields(task));
  return call;
}

}  // namespace om2::cuda
