#include "compiler/lower/datum.h"

#include <fmt/core.h>

#include "base/error.h"
#include "compiler/lower/tensor.h"

namespace om2 {
namespace {

Form form_of(const Value& tensor, ValueKind kind) {
  return {kind, false, tensor.type, SharedExtents(tensor.shape.begin(), tensor.shape.end())};
}

Form form_of(const TensorList& list) {
  Form form{ValueKind::kSequence, false, list.type, std::nullopt};
  for (const Value* element : list.elements) {
    form = sequence_form(form, form_of(*element, form.kind));
  }
  return form;
}

std::string to_string(const Form& form) {
  return fmt::format("a {} of {}", form.kind == ValueKind::kTensor ? "tensor" : "sequence",
                     name_of(form.type));
}

Shape shape_of(const SharedExtents& extents, const std::function<Dim()>& open) {
  Shape shape;
  for (const std::optional<Dim>& extent : extents) shape.push_back(extent ? *extent : open());
  return shape;
}

Value* take(std::span<Value* const>& tensors) {
  Value* first = tensors.front();
  tensors = tensors.subspan(1);
  return first;
}

}  // namespace

std::vector<Datum> as_data(const std::vector<Value*>& tensors) {
  std::vector<Datum> data;
  data.reserve(tensors.size());
  for (Value* tensor : tensors) data.push_back({tensor});
  return data;
}

std::vector<Value*> tensors_in(std::span<const Datum> data) {
  std::vector<Value*> tensors;
  for (const Datum& datum : data) {
    if (tensors.emplace_back(datum.tensor()) == nullptr) {
      throw Error(Fault::kModel, "a sequence or an optional stands where a tensor must",
                  "export the model again");
    }
  }
  return tensors;
}

Form form_of(const Datum& datum) {
  const auto* list = std::get_if<TensorList>(&datum.content);
  const auto* packed = std::get_if<PackedSequence>(&datum.content);
  Form form = list != nullptr ? form_of(*list)
              : packed != nullptr
                  ? Form{ValueKind::kSequence, false, packed->data->type, packed->extents}
                  : form_of(*std::get<Value*>(datum.content), ValueKind::kTensor);
  form.optional = datum.present.has_value();
  if (datum.present == 0) form.extents.reset();
  return form;
}

std::optional<Form> common_form(const Form& a, const Form& b) {
  const bool both_hold_tensors = a.extents && b.extents;
  if (a.kind != b.kind || (both_hold_tensors && a.type != b.type)) {
    throw Error(Fault::kModel,
                fmt::format("one value is both {} and {}", to_string(a), to_string(b)),
                "give the two one type");
  }
  Form common = a.extents || !b.extents ? a : b;
  common.optional = a.optional || b.optional;
  if (!a.extents || !b.extents) return common;
  if (a.extents->size() != b.extents->size()) return std::nullopt;
  SharedExtents extents = *a.extents;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] != (*b.extents)[axis]) extents[axis].reset();
  }
  common.extents = extents;
  return common;
}

Form sequence_form(const Form& a, const Form& b) {
  if (const std::optional<Form> common = common_form(a, b)) return *common;
  throw Error(Fault::kUnsupported, "a sequence holds tensors of different ranks",
              "give its elements one rank");
}

PackedSequence pack(Builder& b, const Datum& sequence, const Form& form) {
  if (bits_of(form.type) < 8) {
    throw Error(Fault::kUnsupported, fmt::format("om2 cannot store {}", to_string(form)),
                "cast its elements to a wider type");
  }
  const SharedExtents& extents = form.extents.value();
  std::vector<Value*> elements;
  if (sequence.present != 0) {
    if (const auto* packed = std::get_if<PackedSequence>(&sequence.content)) {
      return {packed->data, packed->shapes, extents};
    }
    elements = std::get<TensorList>(sequence.content).elements;
  }
  std::vector<Value*> parts = {filled(b, {0}, literal(form.type, 0))};
  std::vector<Expr> shapes;
  for (Value* element : elements) {
    parts.push_back(reshape(b, element, {product(element->shape)}));
    shapes.insert(shapes.end(), element->shape.begin(), element->shape.end());
  }
  return {b.concat(parts, 0),
          b.from_elements(ElementType::kI64, {std::ssize(elements), std::ssize(extents)}, shapes),
          extents};
}

std::vector<Value*> to_tensors(Builder& b, const Datum& datum, const Form& form) {
  std::vector<Value*> tensors;
  if (form.optional) tensors.push_back(scalar(b, truth(datum.present.value_or(1))));
  if (!form.extents) return tensors;
  if (form.kind == ValueKind::kSequence) {
    const PackedSequence packed = pack(b, datum, form);
    tensors.insert(tensors.end(), {packed.data, packed.shapes});
  } else if (datum.present == 0) {
    tensors.push_back(filled(b, shape_of(*form.extents, [] { return 0; }), literal(form.type, 0)));
  } else {
    tensors.push_back(std::get<Value*>(datum.content));
  }
  return tensors;
}

Datum from_tensors(Builder& b, std::span<Value* const>& tensors, const Form& form) {
  Datum datum{TensorList{form.type, {}}};
  if (form.optional) datum.present = b.dims_of(take(tensors))[0];
  if (form.kind == ValueKind::kTensor) {
    if (!form.extents) return {scalar(b, literal(form.type, 0)), 0};
    datum.content = take(tensors);
  } else if (form.extents) {
    datum.content = PackedSequence{take(tensors), take(tensors), *form.extents};
  }
  return datum;
}

std::vector<Value*> new_tensors(Graph& graph, const Form& form, const std::function<Dim()>& open) {
  std::vector<Value*> tensors;
  if (form.optional) tensors.push_back(graph.new_value(ElementType::kBool, {}));
  if (!form.extents) return tensors;
  if (form.kind == ValueKind::kTensor) {
    tensors.push_back(graph.new_value(form.type, shape_of(*form.extents, open)));
  } else {
    tensors.push_back(graph.new_value(form.type, {open()}));
    tensors.push_back(graph.new_value(ElementType::kI64, {open(), std::ssize(*form.extents)}));
  }
  return tensors;
}

}  // namespace om2
