#include "compiler/custom/prepare.h"

#include <algorithm>
#include <map>

#include "compiler/custom/node.h"
#include "compiler/passes/evaluate.h"
#include "compiler/passes/fixed_values.h"
#include "loader/node_view.h"
#include "loader/operator_step.h"

namespace om2 {
namespace {

/// The extents that all the values have, and -1 for the others.
std::vector<int64_t> common_extents(const std::vector<Value*>& values) {
  std::vector<int64_t> extents;
  for (const Dim& extent : values.front()->shape) {
    const auto has_it = [&](const Value* value) { return value->shape[extents.size()] == extent; };
    const bool is_common = extent.is_constant() && std::ranges::all_of(values, has_it);
    extents.push_back(is_common ? extent.constant() : -1);
  }
  return extents;
}

/// The data that all the values have, if they are fixed and equal.
std::optional<Bytes> common_data(const Graph& graph, const FixedValues& fixed,
                                 const std::vector<Value*>& values) {
  std::vector<Bytes> data;
  std::vector<Value*> computed;
  for (Value* value : values) {
    if (!fixed.contains(value)) return std::nullopt;
    if (value->data) data.push_back(*value->data);
    if (!value->data) computed.push_back(value);
  }
  if (!computed.empty()) {
    const std::optional<std::vector<Bytes>> results = evaluate(graph, computed);
    if (!results) return std::nullopt;
    data.insert(data.end(), results->begin(), results->end());
  }
  const auto differs = [&](const Bytes& other) {
    return other.view.data() != data.front().view.data() && other.text() != data.front().text();
  };
  if (std::ranges::any_of(data, differs)) return std::nullopt;
  return data.front();
}

/// Provides the services of prepare.
class Preparation : public StepProvider<Preparation, om2_op_prepare> {
 public:
  Preparation(const Graph& graph, const FixedValues& fixed, CustomNode& custom,
              const std::vector<Node*>& calls)
      : StepProvider("prepare", Fault::kModel),
        graph_(graph),
        fixed_(fixed),
        custom_(custom),
        calls_(calls),
        view_(custom.info, custom.weights) {
    size_t operand = 0;
    for (const CustomTensor& tensor : custom.info.inputs) {
      Input& input = given_.emplace_back();
      if (tensor.type == 0) {
        inputs_.push_back({.kind = OM2_ABSENT});
        continue;
      }
      for (const Node* call : calls) input.values.push_back(call->inputs[operand]);
      ++operand;
      input.shape = common_extents(input.values);
      inputs_.push_back(tensor_view(input.values.front()->type, input.shape, {}));
    }
    node = view_.get();
    inputs = inputs_.data();
    provide_services();
  }

  void run() {
    run_step([&] { return custom_.steps->prepare(this); });
    custom_.info.state_bytes = state_.size();
    if (!state_.empty()) custom_.weights.push_back(Bytes::holding(std::move(state_)));
    for (size_t call = 0; call < calls_.size(); ++call) {
      calls_[call]->inputs.clear();
      for (size_t input = 0; input < given_.size(); ++input) {
        if (!custom_.info.inputs[input].used) continue;
        calls_[call]->inputs.push_back(given_[input].values[call]);
      }
    }
  }

 private:
  struct Input {
    std::vector<Value*> values;  // By call; empty if the node leaves it out.
    std::vector<int64_t> shape;
    std::optional<const om2_value*> constant;  // Once it has been asked for.
  };

  void provide_services() {
    constant_input = service<&Preparation::find_constant>;
    drop_input = service<&Preparation::drop>;
    save = service<&Preparation::append>;
  }

  const om2_value* find_constant(size_t position) {
    if (position >= given_.size() || given_[position].values.empty()) return nullptr;
    Input& input = given_[position];
    if (!input.constant) {
      const std::optional<Bytes> data = std::ranges::count(input.shape, -1) == 0
                                            ? common_data(graph_, fixed_, input.values)
                                            : std::nullopt;
      input.constant = data ? shown_.show({input.values[0]->type, input.shape, *data}) : nullptr;
    }
    return *input.constant;
  }

  void drop(size_t position) {
    if (position < given_.size()) custom_.info.inputs[position].used = false;
  }

  void append(const void* data, size_t bytes) {
    if (data == nullptr && bytes > 0) throw_misuse("saves from a null pointer");
    state_.append(static_cast<const char*>(data), bytes);
  }

  const Graph& graph_;
  const FixedValues& fixed_;
  CustomNode& custom_;
  const std::vector<Node*>& calls_;
  NodeView view_;
  std::vector<Input> given_;
  std::vector<om2_value> inputs_;
  ShownConstants shown_;
  std::string state_;
};

}  // namespace

void prepare_custom_nodes(Graph& graph) {
  std::vector<CustomNode*> nodes;
  std::map<const CustomNode*, std::vector<Node*>> calls;
  for_each_node(graph.main, [&](Node& node) {
    const auto* call = node.as<LibraryCall>();
    if (call == nullptr || !call->custom || call->custom->steps->prepare == nullptr) return;
    if (!calls.contains(call->custom.get())) nodes.push_back(call->custom.get());
    calls[call->custom.get()].push_back(&node);
  });
  if (nodes.empty()) return;
  const FixedValues fixed(graph);
  for (CustomNode* node : nodes) {
    try {
      Preparation(graph, fixed, *node, calls[node]).run();
    } catch (const Error& error) {
      throw error.within(place_of(node->info, node->library->info.name));
    }
  }
}

}  // namespace om2
