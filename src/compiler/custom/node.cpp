#include "compiler/custom/node.h"

#include <fmt/core.h>

#include "base/error.h"
#include "loader/node_view.h"

namespace om2 {
namespace {

/// Tensors lie anywhere in an ONNX file.
Bytes aligned(const Bytes& bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.view.data()) % alignof(int64_t) == 0) return bytes;
  return Bytes::holding(std::vector(bytes.view.begin(), bytes.view.end()));
}

/// Fills in an attribute's description, and gives its data.
struct AttributeWriter {
  CustomAttribute& attribute;

  Bytes operator()(int64_t value) const { return numbers(ElementType::kI64, std::vector{value}); }
  Bytes operator()(float value) const { return numbers(ElementType::kF32, std::vector{value}); }
  Bytes operator()(const std::string& text) const { return strings({&text, 1}); }

  Bytes operator()(const std::vector<int64_t>& values) const {
    attribute.shape = {std::ssize(values)};
    return numbers(ElementType::kI64, values);
  }
  Bytes operator()(const std::vector<float>& values) const {
    attribute.shape = {std::ssize(values)};
    return numbers(ElementType::kF32, values);
  }
  Bytes operator()(const std::vector<std::string>& texts) const {
    attribute.shape = {std::ssize(texts)};
    return strings(texts);
  }

  Bytes operator()(const TensorData& tensor) const {
    if (tensor.type == ElementType::kString) refuse("a tensor of strings");
    attribute.type = tensor.type;
    attribute.shape = tensor.shape;
    return aligned(tensor.bytes);
  }
  Bytes operator()(const std::shared_ptr<const OnnxGraph>& /*graph*/) const { refuse("a graph"); }
  Bytes operator()(const OnnxType& /*type*/) const { refuse("a type"); }

  Bytes numbers(ElementType type, const auto& values) const {
    attribute.type = type;
    return Bytes::holding(values);
  }

  Bytes strings(std::span<const std::string> texts) const {
    attribute.type = ElementType::kString;
    std::string all;
    for (const std::string& text : texts) {
      attribute.lengths.push_back(text.size());
      all.append(text).push_back('\0');
    }
    return Bytes::holding(std::move(all));
  }

  [[noreturn]] void refuse(std::string_view what) const {
    throw Error(Fault::kUnsupported,
                fmt::format("the attribute '{}' is {}, which a custom operator cannot be given",
                            attribute.name, what),
                "pass numbers, strings, lists of either, or a tensor of numbers");
  }
};

}  // namespace

CustomNode bind_node(const OnnxNode& node, const CustomLibraries::Choice& choice) {
  // Apart, since g++ 12 destroys members twice when a nested initialiser throws.
  const om2_operator& steps = choice.library->code.steps_of(*choice.chosen);
  CustomNode bound = {.info = {.name = node.name,
                               .domain = node.domain,
                               .type = node.type,
                               .version = choice.chosen->version,
                               .opset = node.opset,
                               .inputs = std::vector<CustomTensor>(node.inputs.size()),
                               .output_count = node.outputs.size()},
                      .library = choice.library,
                      .steps = &steps};
  for (const auto& [name, value] : node.attributes) {
    CustomAttribute& attribute = bound.info.attributes.emplace_back(CustomAttribute{name});
    bound.weights.push_back(std::visit(AttributeWriter{attribute}, value));
  }
  return bound;
}

const om2_value* ShownConstants::show(TensorData data) {
  data.bytes = aligned(data.bytes);
  auto& [kept, view] = shown_.emplace_back(std::move(data), om2_value{});
  view = tensor_view(kept.type, kept.shape, kept.bytes.view);
  return &view;
}

}  // namespace om2
