#include "compiler/lower/ports.h"

#include <fmt/core.h>

#include "base/error.h"

namespace om2 {
namespace {

Form form_of(const ValueInfo& input) {
  SharedExtents extents;
  for (const AxisInfo& axis : input.axes) {
    extents.push_back(axis.min == axis.max ? std::optional<Dim>(axis.min) : std::nullopt);
  }
  return {input.kind, input.optional, input.type, extents};
}

}  // namespace

std::vector<Value*> new_input_tensors(Graph& graph, const ValueInfo& input) {
  if (input.kind == ValueKind::kSequence && bits_of(input.type) < 8) {
    throw Error(Fault::kUnsupported,
                fmt::format("input '{}' is a sequence of {}", input.name, name_of(input.type)),
                "give its elements a wider type");
  }
  Form form = form_of(input);
  if (input.kind == ValueKind::kTensor) {
    SharedExtents extents;
    for (const AxisInfo& axis : input.axes) {
      extents.emplace_back(
          graph.new_symbol({input.optional ? 0 : axis.min, axis.max}, kUsesInputSymbol));
    }
    form.extents = extents;
  }
  return new_tensors(graph, form, [&] {
    return graph.new_symbol({0, INT64_MAX}, kUsesInputSymbol);
  });
}

Datum read_input(Builder& b, std::span<Value* const>& tensors, const ValueInfo& input) {
  Datum datum = from_tensors(b, tensors, form_of(input));
  if (datum.is_sequence() || !datum.present) return datum;
  // An absent tensor is empty, but what reads a present one should see its fixed extents.
  Value* given = std::get<Value*>(datum.content);
  Shape shape = given->shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (input.axes[axis].min == input.axes[axis].max) shape[axis] = input.axes[axis].min;
  }
  datum.content = b.map(shape, [&](const Index& at) {
    return branch(truth(*datum.present), load(given, at), literal(input.type, 0));
  });
  return datum;
}

ValueInfo write_output(Builder& b, const Datum& datum, const std::string& name,
                       const OnnxType& declared, std::vector<Value*>& tensors) {
  Form form = form_of(datum);
  if (form.type == ElementType::kString) {
    throw Error(Fault::kUnsupported, fmt::format("output '{}' holds strings", name),
                "handle text outside the model");
  }
  const SharedExtents extents =
      form.extents.value_or(SharedExtents(declared.axes ? declared.axes->size() : 0));
  form.extents = extents;
  for (Value* tensor : to_tensors(b, datum, form)) tensors.push_back(tensor);
  if (datum.present && !datum.is_sequence()) {
    Value* content = tensors.back();
    Shape shape = content->shape;
    for (Dim& extent : shape) extent = extent * *datum.present;
    tensors.back() = b.map(shape, [&](const Index& at) { return load(content, at); });
  }

  ValueInfo output{.name = name, .kind = form.kind, .optional = form.optional, .type = form.type};
  const bool has_names = declared.axes && declared.axes->size() == extents.size();
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const std::optional<Dim>& extent = extents[axis];
    output.axes.push_back(extent && extent->is_constant()
                              ? AxisInfo{extent->constant(), extent->constant(), ""}
                              : AxisInfo{.name = has_names ? (*declared.axes)[axis].name : ""});
  }
  return output;
}

}  // namespace om2
