#include "run_arguments.h"

#include <cstring>

namespace om2::python {
namespace {

/// For the values that the runtime keeps in its result: sequences and optionals.
nb::object copy_of(const om2_value& value) {
  if (value.kind == OM2_ABSENT) return nb::none();
  if (value.kind == OM2_SEQUENCE) {
    nb::list elements;
    for (const om2_value& element : std::span(value.elements, value.length)) {
      elements.append(copy_of(element));
    }
    return elements;
  }
  ArrayMemory memory(value.bytes);
  if (memory.data() != nullptr && value.bytes > 0) {
    std::memcpy(memory.data(), value.data, value.bytes);
  }
  return std::move(memory).into_array(value);
}

void* allocate(void* context, size_t output, const om2_value* tensor) {
  return (static_cast<ArrayMemory*>(context)[output] = ArrayMemory(tensor->bytes)).data();
}

}  // namespace

RunArguments::RunArguments(const Model& model, const nb::dict& inputs, nb::handle encode,
                           nb::handle options)
    : inputs_(inputs, encode), held_options_(nb::borrow(options)), memory_(model.outputs().size()) {
  options_.allocate = allocate;
  options_.allocate_context = memory_.data();
  if (!options.is_none()) read(nb::cast<nb::dict>(options));
}

void RunArguments::read(const nb::dict& options) {
  if (options.contains("workspace")) {
    const std::span bytes = bytes_in(options["workspace"]);
    options_.workspace = {const_cast<std::byte*>(bytes.data()), bytes.size()};
  }
  if (options.contains("cancel")) {
    options_.cancel = reinterpret_cast<const int32_t*>(bytes_in(options["cancel"]).data());
  }
}

nb::list RunArguments::take_outputs(const Result& result) {
  nb::list outputs;
  for (size_t i = 0; i < memory_.size(); ++i) {
    const bool in_place = memory_[i].data() != nullptr;
    outputs.append(in_place ? std::move(memory_[i]).into_array(result[i]) : copy_of(result[i]));
  }
  return outputs;
}

}  // namespace om2::python
