#include "tensor.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <string>

#include "bindings.h"
#include "gil.h"
#include "om2/om2.hpp"

namespace om2::python {
namespace {

using Code = nb::dlpack::dtype_code;
using Lent = nb::ndarray<nb::ro>;

struct SharedType {
  om2_type ours;
  Code code;

  nb::dlpack::dtype theirs() const {
    return {static_cast<uint8_t>(code), static_cast<uint8_t>(om2_type_bits(ours)), 1};
  }
};

// None under 8 bits: frameworks disagree on whether those are packed.
constexpr SharedType kSharedTypes[] = {
    {OM2_FLOAT32, Code::Float},
    {OM2_INT64, Code::Int},
    {OM2_FLOAT16, Code::Float},
    {OM2_BFLOAT16, Code::Bfloat},
    {OM2_BOOL, Code::Bool},
    {OM2_INT32, Code::Int},
    {OM2_UINT8, Code::UInt},
    {OM2_INT8, Code::Int},
    {OM2_FLOAT64, Code::Float},
    {OM2_INT16, Code::Int},
    {OM2_UINT16, Code::UInt},
    {OM2_UINT32, Code::UInt},
    {OM2_UINT64, Code::UInt},
    {OM2_FLOAT8_E4M3FN, Code::Float8_E4M3FN},
    {OM2_FLOAT8_E4M3FNUZ, Code::Float8_E4M3FNUZ},
    {OM2_FLOAT8_E5M2, Code::Float8_E5M2},
    {OM2_FLOAT8_E5M2FNUZ, Code::Float8_E5M2FNUZ},
    {OM2_FLOAT8_E8M0FNU, Code::Float8_E8M0FNU},
};

std::string device_name(int gpu) { return "cuda:" + std::to_string(gpu); }

size_t bytes_for(om2_type type, std::span<const int64_t> shape) {
  int64_t bits = om2_type_bits(type);
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bits, extent, &bits)) {
      throw nb::value_error("the shape has a negative extent, or too many elements");
    }
  }
  return (static_cast<size_t>(bits) + 7) / 8;
}

bool is_row_major(const Lent& lent) {
  if (lent.size() == 0) return true;
  int64_t stride = 1;
  for (size_t axis = lent.ndim(); axis-- > 0;) {
    if (lent.shape(axis) != 1 && lent.stride(axis) != stride) return false;
    stride *= static_cast<int64_t>(lent.shape(axis));
  }
  return true;
}

nb::ndarray<nb::array_api> exported(nb::pointer_and_handle<Tensor> tensor) {
  const om2_value value = tensor.p->value();
  const auto* type = std::ranges::find(kSharedTypes, value.type, &SharedType::ours);
  if (type == std::end(kSharedTypes)) throw nb::buffer_error("DLPack has no such element type");
  const std::vector<size_t> shape(value.shape, value.shape + value.rank);
  const std::optional gpu = tensor.p->gpu();
  return {tensor.p->data(),
          shape.size(),
          shape.data(),
          tensor.h,
          nullptr,
          type->theirs(),
          gpu ? nb::device::cuda::value : nb::device::cpu::value,
          gpu.value_or(0)};
}

void* pointer_to(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): Python's form.
}

om2_type number_of(std::string_view name) { return static_cast<om2_type>(type_named(name)); }

}  // namespace

Tensor::Tensor(void* data, std::optional<int> gpu, om2_type type, std::span<const int64_t> shape)
    : data_(data),
      gpu_(gpu),
      type_(type),
      shape_(shape.begin(), shape.end()),
      bytes_(bytes_for(type, shape)) {}

Tensor Tensor::allocate(int gpu, om2_type type, std::span<const int64_t> shape) {
  Tensor tensor(nullptr, gpu, type, shape);
  Exception::check(om2_device_allocate(device_name(gpu).c_str(), tensor.bytes_, &tensor.data_));
  tensor.owner_.reset(tensor.data_,
                      [gpu](void* data) { om2_device_free(device_name(gpu).c_str(), data); });
  return tensor;
}

Tensor Tensor::at(void* data, int gpu, om2_type type, std::span<const int64_t> shape) {
  return {data, gpu, type, shape};
}

Tensor Tensor::borrow(nb::handle capsule) {
  const auto lent = std::make_shared<Lent>();
  if (!nb::try_cast(capsule, *lent, false)) throw nb::buffer_error("it gives no DLPack capsule");
  const auto* type = std::ranges::find(kSharedTypes, lent->dtype(), &SharedType::theirs);
  if (type == std::end(kSharedTypes)) throw nb::buffer_error("no model takes its element type");
  if (!is_row_major(*lent)) throw nb::buffer_error("it is not contiguous");
  if (reinterpret_cast<uintptr_t>(lent->data()) % lent->itemsize() != 0) {
    throw nb::buffer_error("it is not aligned as its element type");
  }
  std::optional<int> gpu;
  switch (lent->device_type()) {
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value:
      gpu = lent->device_id();
      break;
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
      break;
    default:
      throw nb::buffer_error("it is on neither the CPU nor a CUDA device");
  }
  Tensor tensor(const_cast<void*>(lent->data()), gpu, type->ours,
                {lent->shape_ptr(), lent->ndim()});
  tensor.owner_ = lent;
  return tensor;
}

om2_value Tensor::value() const {
  return {.kind = OM2_TENSOR,
          .type = type_,
          .rank = shape_.size(),
          .shape = shape_.data(),
          .data = data_,
          .bytes = bytes_};
}

void bind_tensor(nb::module_& module) {
  using Shape = std::vector<int64_t>;
  nb::class_<Tensor>(module, "Tensor")
      .def_static("allocate",
                  [](int gpu, std::string_view type, const Shape& shape) {
                    return Tensor::allocate(gpu, number_of(type), shape);
                  })
      .def_static("at",
                  [](uintptr_t address, int gpu, std::string_view type, const Shape& shape) {
                    return Tensor::at(pointer_to(address), gpu, number_of(type), shape);
                  })
      .def_static("borrow", Tensor::borrow)
      .def("gpu", &Tensor::gpu)
      .def("address", [](const Tensor& it) { return reinterpret_cast<uintptr_t>(it.data()); })
      .def("bytes", [](const Tensor& it) { return it.value().bytes; })
      .def("element_type", [](const Tensor& it) { return om2_type_name(it.value().type); })
      .def("shape",
           [](const Tensor& it) {
             const om2_value value = it.value();
             return Shape(value.shape, value.shape + value.rank);
           })
      .def("exported", exported);
  module.def("device_copy", [](int gpu, uintptr_t target, uintptr_t source, size_t bytes) {
    const GilReleased released;
    device_copy(device_name(gpu).c_str(), pointer_to(target), pointer_to(source), bytes);
  });
}

}  // namespace om2::python
