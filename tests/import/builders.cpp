#include "import/builders.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"

namespace om2 {
namespace {

class Outliner {
 public:
  explicit Outliner(const Names& names) : names_(names) {}

  std::string of(const OnnxGraph& graph) const {
    const auto port = [&](const OnnxGraph::Port& given) { return of(given.value); };
    return joined(graph.inputs, ",", port) + " | " +
           joined(graph.constants, ",", [&](const auto& constant) { return of(constant.first); }) +
           " | " + joined(graph.nodes, " ", [&](const OnnxNode& given) { return of(given); }) +
           " | " + joined(graph.outputs, ",", port);
  }

 private:
  static std::string joined(const auto& items, const char* separator, auto text_of) {
    std::string text;
    for (const auto& item : items) text += (text.empty() ? "" : separator) + text_of(item);
    return text;
  }

  std::string of(OnnxValueId value) const {
    if (value == kOmittedValue) return "-";
    const std::string& name = names_.at(value);
    return name + std::string(std::count(names_.begin(), names_.begin() + value, name), '\'');
  }

  std::string of(const OnnxNode& given) const {
    const auto value = [&](OnnxValueId id) { return of(id); };
    std::string text = joined(given.outputs, ",", value) + "=" + given.type + "(" +
                       joined(given.inputs, ",", value) + ")";
    for (const auto& [name, held] : given.attributes) {
      const auto* body = std::get_if<std::shared_ptr<const OnnxGraph>>(&held);
      text +=
          "{" + name + ": " + (body ? of(**body) : std::to_string(std::get<int64_t>(held))) + "}";
    }
    return text;
  }

  const Names& names_;
};

}  // namespace

proto::NodeProto node(const std::string& type, const Names& inputs, const Names& outputs,
                      const Attributes& attributes) {
  proto::NodeProto made;
  made.set_op_type(type);
  if (std::islower(type[0]) != 0) made.set_domain("local");
  made.mutable_input()->Add(inputs.begin(), inputs.end());
  made.mutable_output()->Add(outputs.begin(), outputs.end());
  made.mutable_attribute()->Add(attributes.begin(), attributes.end());
  return made;
}

proto::GraphProto graph(const Names& inputs, const Nodes& nodes, const Names& outputs) {
  proto::GraphProto made;
  for (const std::string& name : inputs) made.add_input()->set_name(name);
  for (const std::string& name : outputs) made.add_output()->set_name(name);
  made.mutable_node()->Add(nodes.begin(), nodes.end());
  return made;
}

proto::FunctionProto function(const std::string& name, const Names& inputs, const Nodes& nodes,
                              const Names& outputs) {
  proto::FunctionProto made;
  made.set_name(name);
  made.set_domain("local");
  made.mutable_input()->Add(inputs.begin(), inputs.end());
  made.mutable_output()->Add(outputs.begin(), outputs.end());
  made.mutable_node()->Add(nodes.begin(), nodes.end());
  return made;
}

proto::ModelProto model(const proto::GraphProto& graph,
                        const std::vector<proto::FunctionProto>& functions) {
  proto::ModelProto made;
  made.set_ir_version(10);
  made.add_opset_import()->set_version(18);
  *made.mutable_graph() = graph;
  made.mutable_functions()->Add(functions.begin(), functions.end());
  return made;
}

proto::TensorProto tensor(int type, const std::vector<int64_t>& dims, const std::string& raw) {
  proto::TensorProto made;
  made.set_name("w");
  made.set_data_type(type);
  made.mutable_dims()->Add(dims.begin(), dims.end());
  made.set_raw_data(raw);
  return made;
}

proto::ModelProto model_of(proto::TensorProto weight) {
  proto::ModelProto made = model(graph({}, {}, {"w"}));
  *made.mutable_graph()->add_initializer() = std::move(weight);
  return made;
}

proto::AttributeProto attribute(const std::string& name, int64_t value) {
  proto::AttributeProto made;
  made.set_name(name);
  made.set_i(value);
  return made;
}

proto::AttributeProto attribute(const std::string& name, const proto::GraphProto& value) {
  proto::AttributeProto made;
  made.set_name(name);
  made.set_type(proto::AttributeProto::GRAPH);
  *made.mutable_g() = value;
  return made;
}

proto::AttributeProto reference(const std::string& name, const std::string& target) {
  proto::AttributeProto made;
  made.set_name(name);
  made.set_ref_attr_name(target);
  return made;
}

OnnxModel imported(const std::string& bytes) {
  return import_onnx_bytes(
      Bytes::holding(bytes), "m.onnx",
      [](std::string_view /*domain*/, std::string_view type) { return type == "built_in"; });
}

OnnxModel imported(const proto::ModelProto& model) { return imported(model.SerializeAsString()); }

std::string outline(const proto::ModelProto& model) {
  const OnnxModel result = imported(model);
  return Outliner(result.value_names).of(result.graph);
}

std::string refusal(const std::string& bytes) {
  try {
    imported(bytes);
    return "accepted";
  } catch (const Error& error) {
    return error.what();
  }
}

std::string refusal(const proto::ModelProto& model) { return refusal(model.SerializeAsString()); }

}  // namespace om2
