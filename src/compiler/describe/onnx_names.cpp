#include "compiler/describe/onnx_names.h"

#include <algorithm>
#include <set>

#include "compiler/graph/expr_walk.h"

namespace om2 {
namespace {

/// Past this many steps from an operand, the search for its name ends.
constexpr int kMostSteps = 16;

const Value* source_of_view(const Value* value) {
  const Node* producer = value->producer;
  const bool is_made_by_view =
      producer != nullptr && producer->output() == value && is_view(*producer);
  return is_made_by_view ? producer->body->value : nullptr;
}

/// What the task copies as it is, if the plan made it for that.
const Value* copied_by(const Task& task) {
  const Node& node = *task.node;
  const bool copies = is_view(node) && node.output()->producer != &node &&
                      index_of(node.body) == loop_index(node.output()->shape) &&
                      node.body->value->shape == node.output()->shape;
  return copies ? node.body->value : nullptr;
}

}  // namespace

std::vector<const Value*> named_values(const Graph& graph) {
  std::vector<const Value*> values;
  for_each_node(graph.main, [&](const Node& node) {
    std::ranges::copy_if(node.outputs, std::back_inserter(values),
                         [](const Value* output) { return !output->name.empty(); });
  });
  return values;
}

OnnxNames::OnnxNames(const Plan& plan, const std::vector<const Value*>& named) : plan_(plan) {
  std::set<const Value*> seen;
  for (const Value* view : named) {
    while (const Value* source = seen.insert(view).second ? source_of_view(view) : nullptr) {
      if (product(source->shape) != product(view->shape)) break;
      views_[source].push_back(view);
      view = source;
    }
  }
  for (const Task& task : plan.tasks) {
    const Value* original = copied_by(task);
    if (original != nullptr && task.node->output()->producer == nullptr) {
      originals_[task.node->output()] = original;
    }
  }
}

std::optional<NamedStorage> OnnxNames::find(const Value* value, const Storage& storage) const {
  std::vector<std::pair<const Value*, Storage>> equals = {{value, storage}};
  for (size_t next = 0; next < std::min<size_t>(equals.size(), kMostSteps); ++next) {
    const auto [equal, place] = equals[next];
    if (!equal->name.empty()) return NamedStorage{equal->name, equal->shape, place};
    if (originals_.contains(equal)) equals.emplace_back(originals_.at(equal), place);
    if (!views_.contains(equal)) continue;
    for (const Value* view : views_.at(equal)) {
      const Dim position = position_of(view->producer->body, place.strides);
      if (const std::optional<Strided> walk = as_strided(position, view->rank())) {
        equals.emplace_back(view,
                            Storage{place.buffer, place.offset + walk->offset, walk->strides});
      }
    }
  }
  return std::nullopt;
}

NamedStorage OnnxNames::of_input(const Value* value) const {
  const Storage& own = plan_.storage.at(value);
  // A view that a lowering made, such as a broadcast, stands for what it is a view of.
  const Value* seen = value;
  for (int step = 0; step < kMostSteps && seen != nullptr; ++step, seen = source_of_view(seen)) {
    const auto place = plan_.storage.find(seen);
    if (place == plan_.storage.end() || place->second.buffer != own.buffer) break;
    if (std::optional<NamedStorage> named = find(seen, place->second)) return std::move(*named);
  }
  return {"", value->shape, own};
}

NamedStorage OnnxNames::of_output(const Task& task, const Value* value) const {
  const Storage& own = plan_.storage.at(value);
  // A scatter's output starts as a copy of its input, and only the next task earns it its name.
  const Value* original = copied_by(task);
  return find(original != nullptr ? original : value, own)
      .value_or(NamedStorage{"", value->shape, own});
}

}  // namespace om2
