#include "compiler/lower/describe_variables.h"

#include <fmt/core.h>

#include <algorithm>

namespace om2 {
namespace {

void require_storable(const std::string& name, const ValueInfo& port) {
  if (port.kind == ValueKind::kTensor && !port.optional && bits_of(port.type) >= 8) return;
  throw Error(
      Fault::kUnsupported,
      fmt::format("variable '{}' would be a sequence, an optional or a type under 8 bits", name),
      "leave it out of the pattern");
}

void require_alike(const std::string& name, const Value& before, const std::string& output,
                   const Value& after) {
  const auto may_be_equal = [](const Dim& a, const Dim& b) {
    return !a.is_constant() || !b.is_constant() || a == b;
  };
  if (before.type == after.type && std::ranges::equal(before.shape, after.shape, may_be_equal)) {
    return;
  }
  throw Error(Fault::kArgument,
              to_string(message("variable '", name, "' is ", name_of(before.type), before.shape,
                                ", but its next value '", output, "' is ", name_of(after.type),
                                after.shape)),
              "pair it with an output of its own type, and leave open any axis that changes");
}

bool only_grows(const Dim& before, const Dim& after) {
  return after != before && (after - before).bounds().min >= 0;
}

/// An axis of a variable that the model reads, in the likely case.
struct VariableAxis {
  const AxisInfo& declared;
  Dim before, after;
  bool is_computed;  // Rather than passed on, or never written.

  /// Names lie, so one counts only where the axis cannot be one that grows.
  bool may_follow_namesake(const Dim& extent) const {
    const bool unknown = (after.uses() & kUsesLateSymbol) != 0;
    return after == before || after == extent ||
           (unknown && declared.name.find("batch") != std::string::npos);
  }
};

/// The extent that the axis must have for the first run to work, where the inputs tell.
InitialExtent initial_extent(const VariableAxis& axis, const std::vector<ValueInfo>& inputs,
                             const LikelyShapes& likely) {
  const auto& [declared, before, after, is_computed] = axis;
  if (declared.min == declared.max) return {declared.min};
  // An axis whose next extent is worked out from others starts empty, whatever it is called.
  const bool is_symbol = after.atom() != nullptr && after.atom()->kind == Atom::Kind::kSymbol;
  if (after != before && after.uses() == kUsesInputSymbol && !is_symbol) return {};
  if (before.is_constant()) return {before.constant()};
  std::optional<InitialExtent> namesake;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const std::vector<AxisInfo>& axes = inputs[input].axes;
    if (inputs[input].optional) continue;
    for (size_t other = 0; other < likely.inputs[input].size(); ++other) {
      const Dim& extent = likely.inputs[input][other];
      if (extent == before) return {.input = input, .axis = other};
      // A name that one input repeats, such as "?", only says that the axis is open.
      if (!namesake && !declared.name.empty() && axes[other].name == declared.name &&
          std::ranges::count(axes, declared.name, &AxisInfo::name) == 1 &&
          axis.may_follow_namesake(extent)) {
        namesake = {.input = input, .axis = other};
      }
    }
  }
  // State that keeps its extent would stay empty for ever, and make the outputs so.
  const bool steady = is_computed && after == before;
  return namesake.value_or(InitialExtent{steady ? std::max<int64_t>(declared.min, 1) : 0});
}

/// `result` is null unless the variable is written.
void describe_axes(VariableInfo& variable, const Shape& before, const Value* result,
                   const std::vector<ValueInfo>& inputs, const LikelyShapes& likely) {
  const Shape& after = result != nullptr ? result->shape : before;
  const bool is_computed = result != nullptr && result->producer != nullptr;
  for (size_t axis = 0; axis < before.size(); ++axis) {
    const VariableAxis own{variable.axes[axis], before[axis], after[axis], is_computed};
    variable.zeros.push_back(initial_extent(own, inputs, likely));
    if (only_grows(before[axis], after[axis])) variable.growth_axis = axis;
  }
}

/// For a variable that is only written: what is known of the result.
void bound_axes(VariableInfo& variable, const Value& result) {
  for (size_t axis = 0; axis < result.rank(); ++axis) {
    variable.axes[axis].max = result.shape[axis].bounds().max;
    variable.zeros.push_back({variable.axes[axis].min});
  }
}

template <class T>
std::vector<T> take_last(std::vector<T>& all, ptrdiff_t count) {
  std::vector<T> last(all.end() - count, all.end());
  all.erase(all.end() - count, all.end());
  return last;
}

}  // namespace

void describe_variables(const ChosenVariables& chosen, const LikelyShapes& likely, Builder& builder,
                        ModelInfo& info) {
  Graph& graph = builder.graph();
  const std::vector<ValueInfo> reads =
      take_last(info.inputs, std::ranges::count_if(chosen, &ChosenVariable::is_read));
  const std::vector<ValueInfo> writes =
      take_last(info.outputs, std::ranges::count_if(chosen, &ChosenVariable::is_written));
  for (const ValueInfo& port : reads) require_storable(port.name, port);
  for (const ValueInfo& port : writes) require_storable(port.name, port);

  size_t written = 0;
  for (size_t index = 0; index < chosen.size(); ++index) {
    const ChosenVariable& choice = chosen[index];
    Variable& variable = graph.variables.emplace_back();
    VariableInfo& described =
        info.variables.emplace_back(VariableInfo{choice.is_read ? reads[index] : writes[written]});
    described.name = choice.name;
    described.is_state = choice.is_state;
    described.is_read = choice.is_read;
    described.is_written = choice.is_written;
    described.source = choice.source;
    if (choice.weight && choice.source.empty()) variable.initial = builder.constant(*choice.weight);
    if (choice.is_written) variable.result = graph.main.results.size() - writes.size() + written++;
    if (!choice.is_read) {
      bound_axes(described, *graph.main.results[variable.result.value()]);
      continue;
    }
    variable.parameter = graph.main.parameters[graph.main.parameters.size() - reads.size() + index];
    if (variable.result) {
      require_alike(choice.name, *variable.parameter, writes[written - 1].name,
                    *graph.main.results[*variable.result]);
    }
    describe_axes(described, likely.inputs[info.inputs.size() + index],
                  variable.result ? likely.results[*variable.result] : nullptr, info.inputs,
                  likely);
    if (choice.weight && described.growth_axis) {
      throw Error(Fault::kUnsupported,
                  fmt::format("variable '{}' grows, but has the fixed shape of its initializer",
                              choice.name),
                  "remove the initializer from the model, and set the variable instead");
    }
  }
}

}  // namespace om2
