#include "cuda/plain_products.h"

#include <algorithm>

#include "kernels/integers.h"

// NOLINTNEXTLINE(readability-identifier-naming): the build makes it from plain_kernels.cu.
extern "C" const unsigned long long om2_plain_kernels[];

namespace om2::cuda {
namespace {

template <class Task>
Plan plan_of(const Kernel& kernel, const Task& task, int64_t lanes) {
  const om2_cuda_matmul shape = as_matrices(task);
  const int64_t blocks = kernels::ceil_div(shape.batch * shape.m * shape.n / lanes, kPlainThreads);
  const om2_cuda_grid grid{std::min<int64_t>(blocks, INT32_MAX), kPlainThreads};
  return [=](const Operands& operands, CUstream stream) {
    const PlainCall<Task> call{task, operands, lanes};
    kernel.launch(grid, &call, stream);
  };
}

}  // namespace

PlainProducts::PlainProducts() : module_(load_image(om2_plain_kernels)) {}

Plan PlainProducts::finish(const om2_cuda_matmul& task, const FirstLaunch& first) const {
  const int lanes = task.n % kWideLanes == 0 ? kWideLanes : 1;
  return first.tried(plan_of(Kernel(module_, "om2_finish"), task, lanes));
}

Plan PlainProducts::whole(const om2_cuda_matmul& task, const FirstLaunch& first) const {
  return first.tried(plan_of(Kernel(module_, "om2_matmul"), task, 1));
}

Plan PlainProducts::whole(const om2_cuda_convolution& task, const FirstLaunch& first) const {
  return first.tried(plan_of(Kernel(module_, "om2_convolution"), task, 1));
}

om2_cuda_matmul as_matrices(const om2_cuda_convolution& task) {
  const om2_cuda_matrices dense{.leading = task.out_channels};
  return {.product = task.product,
          .batch = 1,
          .m = task.batch * task.d.output * task.h.output * task.w.output,
          .n = task.out_channels,
          .result = dense,
          .residual = dense};
}

}  // namespace om2::cuda
