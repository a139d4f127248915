// What is left when NVIDIA's libraries decline a product, or a part of it.
#include "cuda/operands.h"
#include "kernels/cuda/elements.h"
#include "om2/om2.h"

namespace om2::cuda {
namespace {

using namespace kernels;

OM2_INLINE float read(i64 type, const void* base, i64 index) {
  if (type == OM2_FLOAT32) return F32::read(base, index);
  return type == OM2_FLOAT16 ? F16::read(base, index) : BF16::read(base, index);
}

OM2_INLINE void write(i64 type, void* base, i64 index, float value) {
  if (type == OM2_FLOAT32) return F32::write(base, index, value);
  return type == OM2_FLOAT16 ? F16::write(base, index, value) : BF16::write(base, index, value);
}

OM2_INLINE i64 index_in(const om2_cuda_matrices& layout, i64 matrix, i64 row, i64 column) {
  return matrix * layout.batch_stride +
         (layout.transposed != 0 ? column * layout.leading + row : row * layout.leading + column);
}

template <class Work>
OM2_INLINE void for_each_index(i64 count, const Work& work) {
  const i64 step = blocks_in_grid() * kPlainThreads;
  for (i64 i = block_in_grid() * kPlainThreads + thread_in_block(); i < count; i += step) work(i);
}

/// Calls work(matrix, row, column) for every `lanes`th column of the result.
template <class Work>
OM2_INLINE void for_each_place(const om2_cuda_matmul& task, i64 lanes, const Work& work) {
  const i64 runs = task.n / lanes;
  for_each_index(task.batch * task.m * runs, [&](i64 i) {
    const i64 row = i / runs;
    work(row / task.m, row % task.m, i % runs * lanes);
  });
}

OM2_INLINE float epilogue(const om2_cuda_product& product, const Operands& operands, float sum,
                          i64 column, i64 residual_index) {
  float value = sum * F32::from_bits(static_cast<u32>(product.scale_bits));
  if (product.has_bias != 0) value += read(product.result_type, operands.bias, column);
  if (product.has_residual != 0) {
    value += read(product.result_type, operands.residual, residual_index);
  }
  return product.has_relu != 0 && value < 0 ? 0 : value;
}

template <int kLanes>
OM2_INLINE void finish(const om2_cuda_matmul& task, const Operands& operands) {
  const i64 type = task.product.result_type;
  for_each_place(task, kLanes, [&](i64 matrix, i64 row, i64 column) {
    const i64 at = index_in(task.result, matrix, row, column);
    const i64 residual_at = index_in(task.residual, matrix, row, column);
    float values[kLanes];  // All reads come before the first write, so that they overlap.
    OM2_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      values[i] = epilogue(task.product, operands, read(type, operands.result, at + i), column + i,
                           residual_at + i);
    }
    OM2_UNROLL
    for (int i = 0; i < kLanes; ++i) write(type, operands.result, at + i, values[i]);
  });
}

/// Calls work(tap, input position) for the taps that do not fall on padding.
template <class Work>
OM2_INLINE void for_each_tap(const om2_cuda_window& window, i64 output, const Work& work) {
  for (i64 tap = 0; tap < window.taps; ++tap) {
    const i64 at = output * window.stride + tap * window.dilation - window.pad;
    if (at >= 0 && at < window.input) work(tap, at);
  }
}

}  // namespace

/// The epilogue alone, on sums that are in the result.
OM2_KERNEL(kPlainThreads) om2_finish(const PlainCall<om2_cuda_matmul> call) {
  if (call.lanes == kWideLanes) {
    finish<kWideLanes>(call.task, call.operands);
  } else {
    finish<1>(call.task, call.operands);
  }
}

OM2_KERNEL(kPlainThreads) om2_matmul(const PlainCall<om2_cuda_matmul> call) {
  const om2_cuda_matmul& task = call.task;
  const Operands& operands = call.operands;
  const om2_cuda_product& product = task.product;
  for_each_place(task, 1, [&](i64 matrix, i64 row, i64 column) {
    float sum = 0;
    for (i64 k = 0; k < task.k; ++k) {
      sum += read(product.factor_type, operands.a, index_in(task.a, matrix, row, k)) *
             read(product.factor_type, operands.b, index_in(task.b, matrix, k, column));
    }
    write(product.result_type, operands.result, index_in(task.result, matrix, row, column),
          epilogue(product, operands, sum, column, index_in(task.residual, matrix, row, column)));
  });
}

OM2_KERNEL(kPlainThreads) om2_convolution(const PlainCall<om2_cuda_convolution> call) {
  const om2_cuda_convolution& task = call.task;
  const Operands& operands = call.operands;
  const om2_cuda_window &d = task.d, &h = task.h, &w = task.w;
  const i64 type = task.product.factor_type;
  const i64 depth = task.in_channels / task.groups;
  for_each_index(task.batch * d.output * h.output * w.output * task.out_channels, [&](i64 i) {
    const i64 channel = i % task.out_channels;
    const i64 group = channel / (task.out_channels / task.groups);
    const i64 pixel = i / task.out_channels;
    const i64 line = pixel / w.output;
    const i64 plane = line / h.output;
    float sum = 0;
    for_each_tap(d, plane % d.output, [&](i64 d_tap, i64 z) {
      for_each_tap(h, line % h.output, [&](i64 h_tap, i64 y) {
        for_each_tap(w, pixel % w.output, [&](i64 w_tap, i64 x) {
          const i64 place = ((plane / d.output * d.input + z) * h.input + y) * w.input + x;
          const i64 tap = ((channel * d.taps + d_tap) * h.taps + h_tap) * w.taps + w_tap;
          for (i64 k = 0; k < depth; ++k) {
            sum += read(type, operands.a, place * task.in_channels + group * depth + k) *
                   read(type, operands.b, tap * depth + k);
          }
        });
      });
    });
    write(type, operands.result, i, epilogue(task.product, operands, sum, channel, i));
  });
}

}  // namespace om2::cuda
