#include "cuda/cudnn_operations.h"

namespace om2::cuda {
namespace {

enum Id : int64_t { kResult = 1, kInput, kFilters, kBias, kResidual, kSum, kAdded, kBiased };

using Extents = std::vector<int64_t>;

/// One field of each axis. cuDNN wants two axes or three.
Extents along_axes(const om2_cuda_convolution& task, om2_i64 om2_cuda_window::*field) {
  const bool flat = task.d.input == 1 && task.d.taps == 1 && task.d.pad == 0;
  if (flat) return {task.h.*field, task.w.*field};
  return {task.d.*field, task.h.*field, task.w.*field};
}

/// Dense, with the channels last. What lies between operations is float32 and never stored.
Descriptor tensor(Id id, int64_t type, int64_t count, int64_t channels, Extents extents) {
  extents.insert(extents.begin(), {count, channels});
  Extents strides(extents.size(), 1);
  int64_t stride = channels;
  for (size_t axis = extents.size() - 1; axis >= 2; --axis) {
    strides[axis] = stride;
    stride *= extents[axis];
  }
  strides[0] = stride;
  if (stride * count == 0) throw Declined("an empty sum");
  const bool between = id >= kSum;
  const cudnnDataType_t data_type = between || type == OM2_FLOAT32 ? CUDNN_DATA_FLOAT
                                    : type == OM2_FLOAT16          ? CUDNN_DATA_HALF
                                                                   : CUDNN_DATA_BFLOAT16;
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, extents)
      .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{kMostAlignment})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, between)
      .finalize();
}

Descriptor convolve(const om2_cuda_convolution& task, const Descriptor& sum) {
  const Extents pads = along_axes(task, &om2_cuda_window::pad);
  const Descriptor window =
      Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION)
          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::ssize(pads))
          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, pads)
          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, pads)
          .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64,
               along_axes(task, &om2_cuda_window::dilation))
          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64,
               along_axes(task, &om2_cuda_window::stride))
          .finalize();
  const int64_t type = task.product.factor_type;
  // cuDNN infers the groups from the channels of these two.
  const Descriptor input =
      tensor(kInput, type, task.batch, task.in_channels, along_axes(task, &om2_cuda_window::input));
  const Descriptor filters =
      tensor(kFilters, type, task.out_channels, task.in_channels / task.groups,
             along_axes(task, &om2_cuda_window::taps));
  return Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, input)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, filters)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, sum)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, scale_of(task.product))
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 0.0F)
      .finalize();
}

/// Not yet final.
Descriptor pointwise(cudnnPointwiseMode_t mode, const Descriptor& x, const Descriptor& y) {
  Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  if (mode == CUDNN_POINTWISE_RELU_FWD) {
    function.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION,
                 CUDNN_PROPAGATE_NAN);
  }
  return Descriptor(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
      .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, 1.0F);
}

/// y = x + factor * b
Descriptor add(const Descriptor& x, float factor, const Descriptor& b, const Descriptor& y) {
  return pointwise(CUDNN_POINTWISE_ADD, x, y)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, factor)
      .finalize();
}

}  // namespace

std::vector<Descriptor> operations_of(const om2_cuda_convolution& task) {
  const om2_cuda_product& product = task.product;
  const Extents outputs = along_axes(task, &om2_cuda_window::output);
  const auto like_result = [&](Id id) {
    return tensor(id, product.result_type, task.batch, task.out_channels, outputs);
  };
  const Descriptor result = like_result(kResult);
  if (!has_epilogue(product)) return {convolve(task, result)};
  if (product.has_bias == 0 || scale_of(product) != 1) throw Declined("no such pattern");

  const Descriptor bias =
      tensor(kBias, product.result_type, 1, task.out_channels, Extents(outputs.size(), 1));
  const Descriptor sum = like_result(kSum);
  const Descriptor added = like_result(kAdded);
  const Descriptor biased = product.has_relu != 0 ? like_result(kBiased) : result;
  // The pattern always has a residual. With a factor of zero it is not read.
  std::vector<Descriptor> operations{
      convolve(task, sum),
      add(sum, product.has_residual != 0 ? 1 : 0, like_result(kResidual), added),
      add(added, 1, bias, biased)};
  if (product.has_relu != 0) {
    operations.push_back(pointwise(CUDNN_POINTWISE_RELU_FWD, biased, result).finalize());
  }
  return operations;
}

Descriptor variant_pack(const om2_cuda_product& product, const Operands& operands,
                        void* workspace) {
  std::vector<Id> ids{kResult, kInput, kFilters};
  std::vector<const void*> addresses{operands.result, operands.a, operands.b};
  if (has_epilogue(product)) {
    ids.insert(ids.end(), {kBias, kResidual});
    addresses.push_back(operands.bias);
    addresses.push_back(product.has_residual != 0 ? operands.residual : operands.result);
  }
  return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids)
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
      .finalize();
}

}  // namespace om2::cuda
