#include "compiler/import/types.h"

#include <fmt/core.h>

#include "compiler/import/model_limits.h"
#include "compiler/import/refusal.h"

namespace om2 {
namespace {

std::vector<OnnxType::Axis> read_axes(const proto::TensorShapeProto& shape) {
  check_rank(shape.dim_size());
  std::vector<OnnxType::Axis> axes;
  for (const auto& dim : shape.dim()) {
    // Some exporters write -1 for an open axis. A name is only ever a name, even "2".
    OnnxType::Axis& axis = axes.emplace_back(OnnxType::Axis{.name = dim.dim_param()});
    if (dim.has_dim_value() && dim.dim_value() >= 0) axis.extent = dim.dim_value();
  }
  return axes;
}

Error unsupported_type(const char* what, const char* remedy) {
  return {Fault::kUnsupported, fmt::format("{} are not supported", what), remedy};
}

}  // namespace

ElementType read_element_type(int32_t number) {
  if (const std::optional<ElementType> type = element_type_numbered(number)) return *type;
  if (number == proto::TensorProto::COMPLEX64 || number == proto::TensorProto::COMPLEX128) {
    throw unsupported_type("complex numbers",
                           "export the real and imaginary parts as a last axis of 2");
  }
  if (number <= 0) throw invalid_model("it has no element type");
  throw Error(Fault::kUnsupported, fmt::format("element type number {} is unknown", number),
              "use a newer om2, or export the model with an older opset");
}

void check_rank(int rank) {
  if (rank <= kMostAxes) return;
  throw Error(Fault::kUnsupported,
              fmt::format("it has {} axes, and the limit is {}", rank, kMostAxes),
              "merge some of its axes");
}

OnnxType read_type(const proto::TypeProto& declared) {
  OnnxType type;
  const proto::TypeProto* inner = &declared;
  if (inner->has_optional_type()) {
    type.optional = true;
    inner = &inner->optional_type().elem_type();
  }
  if (inner->has_sequence_type()) {
    type.kind = ValueKind::kSequence;
    inner = &inner->sequence_type().elem_type();
  }
  switch (inner->value_case()) {
    case proto::TypeProto::kTensorType:
    case proto::TypeProto::VALUE_NOT_SET:
      break;
    case proto::TypeProto::kMapType:
      throw unsupported_type("maps",
                             "export the model with tensors only (in skl2onnx, zipmap=False)");
    case proto::TypeProto::kSparseTensorType:
      throw unsupported_type("sparse inputs and outputs", "export the model with dense tensors");
    default:
      throw unsupported_type("opaque types and nested containers",
                             "export the model with tensors, or sequences of them");
  }
  const proto::TypeProto::Tensor& tensor = inner->tensor_type();
  if (tensor.elem_type() != proto::TensorProto::UNDEFINED)
    type.element = read_element_type(tensor.elem_type());
  if (tensor.has_shape()) type.axes = read_axes(tensor.shape());
  return type;
}

}  // namespace om2
