#include "compiler/lower/choose_variables.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/lower/lowering.h"
#include "compiler/lower/name_pattern.h"

namespace om2 {
namespace {

using Port = OnnxGraph::Port;
using WeightEntry = std::pair<OnnxValueId, TensorData>;

/// "LEFT=RIGHT", whose stars stand for the same texts on both sides, or "LEFT" alone.
struct PatternPair {
  explicit PatternPair(std::string_view text) : left(text.substr(0, text.find('='))) {
    if (text.find('=') == std::string_view::npos) return;
    right.emplace(text.substr(text.find('=') + 1));
    if (right->stars() == left.stars()) return;
    throw Error(Fault::kArgument, fmt::format("the sides of '{}' differ in their stars", text),
                "give both the same number, as in 'past_key_values.*=present.*'");
  }

  NamePattern left;
  std::optional<NamePattern> right;
};

[[noreturn]] void refuse(const std::string& name, std::string_view fault,
                         const std::string& remedy) {
  throw Error(Fault::kArgument, fmt::format("variable '{}' {}", name, fault), remedy);
}

void collect_weights(const OnnxGraph& graph, std::vector<const WeightEntry*>& weights) {
  for (const WeightEntry& weight : graph.constants) weights.push_back(&weight);
  for (const OnnxNode& node : graph.nodes) {
    for (const OnnxGraph* inner : subgraphs_of(node)) collect_weights(*inner, weights);
  }
}

/// The variables of one model. Each method tells whether its pattern matched.
class Chooser {
 public:
  Chooser(OnnxModel& model, const CompileOptions& options) : model_(model), options_(options) {
    collect_weights(model.graph, weights_);
  }

  bool add_state(const std::string& text) {
    const PatternPair pattern(text);
    std::set<std::string> written;
    for (const Port& output : model_.graph.outputs) {
      const auto texts = pattern.right ? pattern.right->match(name_of(output)) : std::nullopt;
      if (texts) write(*written.insert(pattern.left.fill(*texts)).first, output);
    }
    std::optional<std::string> only_read;
    for (const Port& input : model_.graph.inputs) {
      const std::string& name = name_of(input);
      if (!pattern.left.match(name) || options_.constants.contains(name)) continue;
      state(name).input = input;
      if (!written.contains(name)) only_read = name;
    }
    for (const WeightEntry* weight : weights_) {
      const std::string& name = model_.value_names[weight->first];
      if (!written.contains(name) && name != text) continue;
      state(name);
      start_from(*weight);
      if (name == text) only_read = name;
    }
    // A prefill model only writes, and cross-attention only reads; both at once is a slip.
    const auto only_written =
        std::ranges::find_if(written, [&](const auto& name) { return !found_.at(name).input; });
    if (only_read && only_written != written.end()) {
      throw Error(Fault::kArgument,
                  fmt::format("'{}' pairs no output with the input '{}', and no input with '{}'",
                              text, *only_read, name_of(found_.at(*only_written).output.value())),
                  "make the stars stand for the same text in both names");
    }
    return pattern.right ? !written.empty() : only_read.has_value();
  }

  bool add_weights(const std::string& text) {
    const NamePattern pattern(text);
    bool matched = false;
    for (const WeightEntry* weight : weights_) {
      // These are shapes and axes, which a star is not meant to catch.
      if (pattern.stars() > 0 && weight->second.type == ElementType::kI64) continue;
      if (!pattern.match(model_.value_names[weight->first])) continue;
      start_from(*weight);
      matched = true;
    }
    return matched;
  }

  bool add_sources(const std::string& text) {
    const PatternPair pattern(text);
    bool matched = false;
    for (auto& [name, found] : found_) {
      const auto texts = pattern.left.match(name);
      if (!texts || !pattern.right || !found.input) continue;
      found.chosen.source = pattern.right->fill(*texts);
      if (found.chosen.source.empty() || found.chosen.source == name) {
        refuse(name, "is given no other variable as its source", "name one after the =");
      }
      matched = true;
    }
    return matched;
  }

  ChosenVariables rewrite() {
    std::vector<Found*> in_order;
    in_order.reserve(found_.size());
    for (auto& [name, found] : found_) in_order.push_back(&found);
    std::ranges::stable_partition(in_order, [](const Found* found) { return !!found->input; });
    OnnxGraph& graph = model_.graph;
    std::set<OnnxValueId> read, written;
    for (const Found* found : in_order) {
      if (found->input) read.insert(found->input->value);
      if (found->output) written.insert(found->output->value);
    }
    std::erase_if(graph.inputs, [&](const Port& input) { return read.contains(input.value); });
    std::erase_if(graph.outputs,
                  [&](const Port& output) { return written.contains(output.value); });
    std::erase_if(graph.constants, [&](const auto& weight) { return read.contains(weight.first); });
    ChosenVariables chosen;
    for (Found* found : in_order) {
      found->chosen.is_read = found->input.has_value();
      found->chosen.is_written = found->output.has_value();
      if (found->input) graph.inputs.push_back(*found->input);
      if (found->output) graph.outputs.push_back(*found->output);
      chosen.push_back(std::move(found->chosen));
    }
    return chosen;
  }

 private:
  struct Found {
    ChosenVariable chosen;
    std::optional<Port> input, output;
  };

  const std::string& name_of(const Port& port) const { return model_.value_names[port.value]; }

  Found& named(const std::string& name) {
    Found& found = found_[name];
    found.chosen.name = name;
    return found;
  }

  Found& state(const std::string& name) {
    Found& found = named(name);
    found.chosen.is_state = true;
    return found;
  }

  void write(const std::string& name, const Port& output) {
    Found& found = state(name);
    if (found.output && found.output->value != output.value) {
      refuse(name,
             fmt::format("is paired with '{}' and '{}'", name_of(*found.output), name_of(output)),
             "pair it with one output");
    }
    found.output = output;
  }

  void start_from(const WeightEntry& weight) {
    const auto& [value, data] = weight;
    Found& found = named(model_.value_names[value]);
    if (found.input && found.input->value != value) {
      refuse(found.chosen.name, "would be two tensors that have that name", "rename one of them");
    }
    std::vector<OnnxType::Axis> axes;
    axes.reserve(data.shape.size());
    for (const int64_t extent : data.shape) axes.push_back({extent});
    found.input = {value, {.element = data.type, .axes = axes}};
    found.chosen.weight = data;
  }

  OnnxModel& model_;
  const CompileOptions& options_;
  std::vector<const WeightEntry*> weights_;  // At any depth.
  std::map<std::string, Found> found_;
};

}  // namespace

std::vector<ChosenVariables> choose_variables(std::span<OnnxModel> models,
                                              const CompileOptions& options) {
  std::vector<Chooser> choosers;
  for (OnnxModel& model : models) choosers.emplace_back(model, options);
  const auto apply = [&](const std::vector<std::string>& patterns,
                         bool (Chooser::*add)(const std::string&), std::string_view missing,
                         const std::string& remedy) {
    for (const std::string& pattern : patterns) {
      bool matched = false;
      for (Chooser& chooser : choosers) matched |= (chooser.*add)(pattern);
      if (matched) continue;
      throw Error(Fault::kArgument, fmt::format("'{}' matches no {}", pattern, missing), remedy);
    }
  };
  apply(options.state, &Chooser::add_state, "state",
        "write INPUT=OUTPUT with the names of the ONNX file, or INPUT alone if it is only read");
  apply(options.variables, &Chooser::add_weights, "weight",
        "use the name of an initializer that the model reads; * stands for any text");
  apply(options.variable_sources, &Chooser::add_sources, "variable that a model reads",
        "write VARIABLE=SOURCE, and make the first a variable with --state or --variable");
  std::vector<ChosenVariables> chosen;
  chosen.reserve(choosers.size());
  for (Chooser& chooser : choosers) chosen.push_back(chooser.rewrite());
  return chosen;
}

}  // namespace om2
