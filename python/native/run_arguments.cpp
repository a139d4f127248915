#include "run_arguments.h"

#include <nanobind/stl/optional.h>

#include <string_view>
#include <utility>

#include "om2/session.hpp"

namespace om2::python {
namespace {

void* allocate(void* context, size_t output, const om2_value* tensor) {
  return (static_cast<ArrayMemory*>(context)[output] = ArrayMemory(tensor->bytes)).data();
}

}  // namespace

RunArguments::RunArguments(const Model& model, const nb::dict& inputs, nb::handle encode,
                           nb::handle options)
    : inputs_(inputs, encode), held_options_(nb::borrow(options)), memory_(model.outputs().size()) {
  options_.allocate = allocate;
  options_.allocate_context = memory_.data();
  if (options.is_none()) return;
  read(nb::cast<nb::dict>(options));
  if (std::string_view(model.description().device) != "cpu") {
    read_for_gpu(nb::cast<nb::dict>(options));
  }
}

void* RunArguments::allocate_on_gpu(void* context, size_t output, const om2_value* tensor) {
  auto& self = *static_cast<RunArguments*>(context);
  try {
    return self.gpu_memory_[output]
        .emplace(Tensor::allocate(self.gpu_, tensor->type, {tensor->shape, tensor->rank}))
        .data();
  } catch (const std::exception&) {
    self.allocation_failure_ = std::current_exception();
    return nullptr;
  }
}

void RunArguments::read(const nb::dict& options) {
  if (options.contains("session")) options_.session = nb::cast<Session&>(options["session"]).get();
  if (options.contains("workspace")) {
    const std::span bytes = writable_bytes_in(options["workspace"]);
    options_.workspace = {bytes.data(), bytes.size()};
  }
  if (options.contains("tracer")) options_.tracer = tracer_in(options["tracer"].attr("_native"));
  if (options.contains("cancel")) {
    options_.cancel = reinterpret_cast<const int32_t*>(bytes_in(options["cancel"]).data());
  }
}

void RunArguments::read_for_gpu(const nb::dict& options) {
  if (options.contains("cuda_stream")) {
    options_.cuda_stream = PyLong_AsVoidPtr(options["cuda_stream"].ptr());
  }
  if (options.contains("output_gpu")) {
    gpu_ = nb::cast<int>(options["output_gpu"]);
    gpu_memory_.resize(memory_.size());
    options_.allocate = allocate_on_gpu;
    options_.allocate_context = this;
  }
}

nb::list RunArguments::outputs_of(const Result& result) {
  nb::list outputs;
  for (size_t i = 0; i < memory_.size(); ++i) {
    if (memory_[i].data() != nullptr) {
      outputs.append(std::move(memory_[i]).into_array(result[i]));
    } else if (i < gpu_memory_.size() && gpu_memory_[i]) {
      outputs.append(std::exchange(gpu_memory_[i], std::nullopt));
    } else {
      outputs.append(copy_of(result[i]));
    }
  }
  return outputs;
}

}  // namespace om2::python
