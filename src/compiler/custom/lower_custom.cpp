#include "compiler/custom/lower_custom.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>

#include "compiler/custom/infer.h"
#include "compiler/lower/tensor.h"

namespace om2 {
namespace {

bool is_in(const OnnxGraph& graph, const OnnxNode& node) {
  return !std::less()(&node, graph.nodes.data()) &&
         std::less()(&node, graph.nodes.data() + graph.nodes.size());
}

bool agrees(const OnnxType& declared, const InferredOutput& output, bool compare_extents) {
  if (declared.element && declared.element != output.type) return false;
  // Some exporters write rank 0 for a rank that they do not know.
  if (!declared.axes || declared.axes->empty()) return true;
  if (declared.axes->size() != output.shape.size()) return false;
  for (size_t axis = 0; compare_extents && axis < output.shape.size(); ++axis) {
    const std::optional<int64_t> extent = (*declared.axes)[axis].extent;
    const Dim& inferred = output.shape[axis];
    const bool is_fixed = output.axes[axis] == CustomTensor::kInferred && inferred.is_constant();
    if (extent && is_fixed && inferred != *extent) return false;
  }
  return true;
}

std::string to_string(const OnnxType& declared) {
  const std::string_view type = declared.element ? name_of(*declared.element) : "";
  if (!declared.axes) return std::string(type);
  std::vector<std::string> axes;
  for (const auto& [extent, name] : *declared.axes) {
    axes.push_back(extent ? std::to_string(*extent) : "?");
  }
  return fmt::format("{}[{}]", type, fmt::join(axes, ", "));
}

void require_as_declared(const OpContext& op, const Inferred& inferred, bool compare_extents) {
  const std::map<OnnxValueId, OnnxType>& types = op.lowering().model().declared_types;
  for (size_t position = 0; position < op.output_count(); ++position) {
    const auto declared = types.find(op.node().outputs[position]);
    if (!op.wants_output(position) || declared == types.end()) continue;
    const InferredOutput& output = *inferred.outputs[position];
    if (agrees(declared->second, output, compare_extents)) continue;
    OpContext::invalid(fmt::format("infer gives output {} as {}, but the model declares {}",
                                   position, to_string(message(name_of(output.type), output.shape)),
                                   to_string(declared->second)),
                       "mend the operator's infer or, if the model is wrong, its declaration");
  }
}

bool has_counts(const InferredOutput& output) {
  return std::ranges::any_of(output.axes, [](int axis) { return axis != CustomTensor::kInferred; });
}

/// The tensor that lies at the start of `memory`, with the extents that the operator has decided.
Value* trimmed(Builder& b, Value* memory, const InferredOutput& output, Value* counts) {
  Shape shape = output.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int count = output.axes[axis];
    if (count == CustomTensor::kInferred || shape[axis] == 0) continue;
    shape[axis] = b.dims_of(slice(b, counts, 0, count, 1), {0, shape[axis].bounds().max}).front();
  }
  return reshape(b, slice(b, memory, 0, 0, product(shape)), shape);
}

}  // namespace

CustomLowering::CustomLowering(const CustomLibraries& libraries, const CompileOptions& options)
    : libraries_(libraries),
      inputs_are_as_declared_(options.shapes.empty() && options.dims.empty() &&
                              options.constants.empty()) {}

bool CustomLowering::serve(const OnnxNode& node) const {
  return libraries_.find(node.domain, node.type, node.opset).has_value();
}

void CustomLowering::lower(OpContext& op) {
  const OnnxNode& node = op.node();
  const CustomLibraries::Choice choice = *libraries_.find(node.domain, node.type, node.opset);
  const std::string place = fmt::format("library '{}'", choice.library->info.name);
  try {
    lower(op, bind_node(node, choice));
  } catch (const NeedsSpecialisation& need) {
    throw NeedsSpecialisation(need.within(place), need.shapes, need.values);
  } catch (const Error& error) {
    throw error.within(place);
  }
}

void CustomLowering::lower(const OpContext& op, CustomNode node) {
  Builder& b = op.builder();
  const Inferred inferred = infer(op, node);
  // A declared extent is often that of the exporter's example. It contradicts a fixed one only if
  // no option, gear or pass of a loop has fixed an axis that the file leaves open.
  require_as_declared(op, inferred,
                      inputs_are_as_declared_ && !lowered_.contains(&op.node()) &&
                          is_in(op.lowering().model().graph, op.node()));

  LibraryCall call = {.function = node.info.type, .repeatable = false};
  std::vector<Value*> inputs;
  for (size_t position = 0; position < op.input_count(); ++position) {
    if (!op.has_input(position)) continue;
    const Value* input = inputs.emplace_back(op.input(position));
    node.info.inputs[position] = {static_cast<int32_t>(input->type),
                                  std::vector(input->rank(), CustomTensor::kInferred), true};
    call.scalars = join(std::move(call.scalars), input->shape);
  }
  std::vector<Value*> outputs;
  std::vector<Value*> memory(inferred.outputs.size());
  node.info.outputs.resize(inferred.outputs.size());
  for (size_t position = 0; position < inferred.outputs.size(); ++position) {
    const std::optional<InferredOutput>& output = inferred.outputs[position];
    if (!output) continue;
    const Shape shape = has_counts(*output) ? Shape{product(output->shape)} : output->shape;
    memory[position] = outputs.emplace_back(b.graph().new_value(output->type, shape));
    node.info.outputs[position] = {static_cast<int32_t>(output->type), output->axes,
                                   op.wants_output(position)};
    call.scalars = join(std::move(call.scalars), output->shape);
  }
  node.info.counts = inferred.counts;
  if (node.info.counts > 0) {
    outputs.push_back(b.graph().new_value(ElementType::kI64, {inferred.counts}));
  }
  call.custom = share(op.node(), std::move(node));
  b.call(std::move(call), inputs, outputs);

  for (size_t position = 0; position < op.output_count(); ++position) {
    if (!op.wants_output(position)) continue;
    const InferredOutput& output = *inferred.outputs[position];
    op.set_output(position, has_counts(output)
                                ? trimmed(b, memory[position], output, outputs.back())
                                : memory[position]);
  }
}

std::shared_ptr<CustomNode> CustomLowering::share(const OnnxNode& source, CustomNode node) {
  std::vector<std::shared_ptr<CustomNode>>& earlier = lowered_[&source];
  for (const std::shared_ptr<CustomNode>& other : earlier) {
    if (other->info.inputs == node.info.inputs && other->info.outputs == node.info.outputs &&
        other->info.counts == node.info.counts) {
      return other;
    }
  }
  return earlier.emplace_back(std::make_shared<CustomNode>(std::move(node)));
}

}  // namespace om2
