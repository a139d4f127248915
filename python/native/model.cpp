#include <nanobind/stl/string.h>

#include <cstring>
#include <vector>

#include "arrays.h"
#include "bindings.h"
#include "inputs.h"
#include "om2/om2.hpp"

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
  if (memory.data() != nullptr && value.bytes > 0)
    std::memcpy(memory.data(), value.data, value.bytes);
  return std::move(memory).into_array(value);
}

nb::list run(const Model& model, const nb::dict& named_inputs, nb::handle encode) {
  const Inputs inputs(named_inputs, encode);
  // Each output has memory of its own, so that keeping one does not keep the others.
  std::vector<ArrayMemory> memory(model.outputs().size());
  const om2_allocator allocate = [](void* context, size_t output, const om2_value* tensor) {
    return (static_cast<ArrayMemory*>(context)[output] = ArrayMemory(tensor->bytes)).data();
  };
  const Result result = [&] {
    const nb::gil_scoped_release released;
    return model.run(inputs.values(), {.allocate = allocate, .allocate_context = memory.data()});
  }();
  nb::list outputs;
  for (size_t i = 0; i < memory.size(); ++i) {
    const bool in_place = memory[i].data() != nullptr;
    outputs.append(in_place ? std::move(memory[i]).into_array(result[i]) : copy_of(result[i]));
  }
  return outputs;
}

void load(Model* model, nb::handle archive, int32_t threads, const std::string& target,
          bool check_weights, const nb::bytes& name, const nb::bytes& weight_folder) {
  const auto c_string = [](const auto& given) {
    return given.size() > 0 ? given.c_str() : nullptr;
  };
  const om2_load_options options{.threads = threads,
                                 .target = c_string(target),
                                 .skip_weight_check = check_weights ? 0 : 1,
                                 .model = c_string(name),
                                 .weight_folder = c_string(weight_folder)};
  const auto load_from = [&](const auto& source) {
    const nb::gil_scoped_release released;
    new (model) Model(source, options);
  };
  if (nb::isinstance<nb::bytes>(archive)) {
    load_from(path_in(archive));
  } else {
    load_from(bytes_in(archive));
  }
}

std::vector<ValueInfo> ports_of(std::span<const om2_port* const> ports) {
  std::vector<ValueInfo> infos;
  for (const om2_port* port : ports) {
    ValueInfo info{.name = port->name,
                   .kind = port->kind == OM2_SEQUENCE ? ValueKind::kSequence : ValueKind::kTensor,
                   .optional = port->optional != 0,
                   .type = static_cast<ElementType>(port->type)};
    for (const om2_axis& axis : std::span(port->axes, port->rank)) {
      info.axes.push_back({axis.min, axis.max, axis.name});
    }
    infos.push_back(std::move(info));
  }
  return infos;
}

std::map<std::string, std::string> properties_of(std::span<const om2_property> properties) {
  std::map<std::string, std::string> map;
  for (const om2_property& property : properties) map[property.key] = property.value;
  return map;
}

nb::dict describe_loaded(const Model& model) {
  const om2_description& loaded = model.description();
  return describe({.name = loaded.name,
                   .inputs = ports_of(model.inputs()),
                   .outputs = ports_of(model.outputs()),
                   .origin = properties_of({loaded.origin, loaded.origin_count}),
                   .properties = properties_of({loaded.properties, loaded.property_count})});
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def("__init__", load)
      .def("describe", describe_loaded)
      .def("target", [](const Model& model) { return model.description().target; })
      .def("run", run);
}

}  // namespace om2::python
