#include "runtime/variables/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"

namespace om2::runtime {
namespace {

constexpr size_t kArenaAlignment = 8;
constexpr size_t kMostNamesShown = 8;
constexpr size_t kLongestChainOfSources = 64;

void require_agreement(const Variable& variable, const Declaration& joining) {
  for (const auto& other : variable.declared()) {
    if (other->agrees_with(joining)) continue;
    throw Error(
        Fault::kArgument,
        fmt::format("variable '{}' is {} in {}, but {} in {}", variable.name,
                    text_of(other->port()), other->model, text_of(joining.port()), joining.model),
        "run the two in separate sessions, or rename one of the variables");
  }
}

ValueHandle zeros_for(const VariableInfo& info, std::span<const om2_value* const> inputs) {
  std::vector<int64_t> shape;
  shape.reserve(info.zeros.size());
  for (const auto& [fixed, input, axis] : info.zeros) {
    shape.push_back(input && !inputs.empty() ? inputs[*input]->shape[axis] : fixed);
  }
  return zeros(std::move(shape), {info.type, info.order});
}

}  // namespace

std::vector<Declarations> VariableTable::models() const { return still_held(models_); }

Variable& VariableTable::operator[](std::string_view name) {
  const auto [entry, is_new] = variables_.try_emplace(std::string(name));
  if (is_new) entry->second.name = name;
  return entry->second;
}

bool VariableTable::knows(std::string_view name) const {
  const auto found = variables_.find(name);
  if (found != variables_.end()) {
    const Variable& variable = found->second;
    if (variable.value || variable.home || !variable.declared().empty()) return true;
  }
  const auto starts_from_it = [&](const Declaration& other) { return other.info().source == name; };
  return !name.empty() && std::ranges::any_of(models(), [&](const Declarations& model) {
    return std::ranges::any_of(*model, starts_from_it);
  });
}

Variable& VariableTable::known(std::string_view name) {
  if (knows(name)) return (*this)[name];
  std::string names;
  size_t count = 0;
  for (const auto& [other, variable] : variables_) {
    if (!knows(other)) continue;
    names += ++count > kMostNamesShown ? "..., " : fmt::format("'{}', ", other);
    if (count > kMostNamesShown) break;
  }
  throw Error(Fault::kArgument, fmt::format("the session has no variable '{}'", name),
              names.empty() ? "attach the model that has it"
                            : fmt::format("use one of {}or attach the model that has it", names));
}

std::span<Variable* const> VariableTable::attach(const Declarations& model,
                                                 const Converter& converter) {
  if (const auto found = by_model_.find(model); found != by_model_.end()) return found->second;
  std::erase_if(by_model_, [](const auto& other) { return other.first.expired(); });
  std::erase_if(models_, [](const auto& other) { return other.expired(); });
  const auto added = by_model_.emplace(model, admit(model, converter)).first;
  if (!model->empty()) models_.emplace_back(model);
  return added->second;
}

std::vector<Variable*> VariableTable::admit(const Declarations& model, const Converter& converter) {
  std::vector<Variable*> variables;
  for (const Declaration& declaration : *model) {
    variables.push_back(&(*this)[declaration.info().name]);
    require_agreement(*variables.back(), declaration);
  }
  for (const Declaration& declaration : *model) {
    auto& declarations = variables[declaration.index]->declarations;
    std::erase_if(declarations, [](const auto& other) { return other.expired(); });
    declarations.emplace_back(std::shared_ptr<const Declaration>(model, &declaration));
  }
  try {
    if (arena_.data() != nullptr) house_in_arena(model, variables, converter);
  } catch (...) {
    for (Variable* variable : variables) variable->declarations.pop_back();
    throw;
  }
  return variables;
}

void VariableTable::house_in_arena(const Declarations& model, std::span<Variable* const> variables,
                                   const Converter& converter) {
  std::vector<Change> moves;
  size_t used = arena_used_;
  for (const Declaration& declaration : *model) {
    Variable& variable = *variables[declaration.index];
    if (callers_memory_.contains(&variable)) continue;
    const std::optional<int64_t> bytes = declaration.port().most_bytes();
    if (!bytes) {
      throw Error(Fault::kArgument,
                  fmt::format("variable '{}' of {} is {}, too open for a place in an arena",
                              variable.name, declaration.model, text_of(declaration.port())),
                  "bound its axes with --dim, or bind it to memory of its own");
    }
    if (variable.home && variable.home->capacity() >= *bytes) continue;
    const size_t start = std::exchange(used, used + aligned_size(*bytes));
    if (used > arena_.size()) {
      throw Error(Fault::kArgument,
                  fmt::format("the arena of {} bytes has no room for variable '{}' of {}, whose "
                              "variables take {} bytes",
                              arena_.size(), variable.name, declaration.model,
                              declaration.interface->description().variable_bytes),
                  "make it as large as the variable_bytes of all the models together");
    }
    moves.push_back(
        {&variable, variable.value, std::make_shared<Block>(arena_.subspan(start, used - start))});
  }
  commit(moves, converter);
  arena_used_ = used;
}

ValueHandle VariableTable::initial_value(const Variable& variable, const Converter& converter,
                                         const Declaration* running,
                                         std::span<const om2_value* const> inputs, size_t depth) {
  for (const auto& declaration : variable.declared()) {
    if (!declaration->info().source.empty()) return value_of_source(*declaration, converter, depth);
    if (declaration->weight) return declaration->weight;
  }
  return running != nullptr ? zeros_for(running->info(), inputs) : nullptr;
}

ValueHandle VariableTable::value_of_source(const Declaration& declaration,
                                           const Converter& converter, size_t depth) {
  const VariableInfo& info = declaration.info();
  const auto refuse = [&](std::string_view fault, const std::string& remedy) {
    throw Error(Fault::kArgument,
                fmt::format("variable '{}' of {} starts from '{}', {}", info.name,
                            declaration.model, info.source, fault),
                remedy);
  };
  if (depth == kLongestChainOfSources) refuse("in a circle", "set one of the two first");
  const Variable& source = (*this)[info.source];
  const Variable::Declared declared = source.declared();
  const ValueHandle value =
      source.value ? lasting(source.value)
                   : initial_value(source, converter,
                                   declared.empty() ? nullptr : declared[0].get(), {}, depth + 1);
  if (!value) refuse("which has no value", "set it, or attach the model that has it");
  ValueHandle cast = converted(*value, {info.type, value->written.form.order}, converter);
  if (!declaration.accepts(*cast)) {
    refuse(fmt::format("which is {}, not {}", value->text(), text_of(declaration.port())),
           "give the two the same shape");
  }
  return cast;
}

void VariableTable::require_apart(std::span<std::byte> memory, std::string_view user) const {
  for (const auto& [variable, other] : callers_memory_) {
    if (!overlap(memory.data(), memory.size(), other.data(), other.size())) continue;
    throw Error(Fault::kArgument,
                fmt::format("the memory for {} overlaps that for {}", user,
                            variable ? fmt::format("variable '{}'", variable->name) : "the arena"),
                "give each memory of its own");
  }
}

void VariableTable::bind(Variable& variable, std::span<std::byte> memory,
                         const Converter& converter) {
  require_apart(memory, fmt::format("variable '{}'", variable.name));
  // Zeros wait for the first run if its inputs decide their shape.
  const Variable::Declared declared = variable.declared();
  const bool has_zeros =
      !declared.empty() && std::ranges::all_of(declared[0]->info().axes,
                                               [](auto& axis) { return axis.min == axis.max; });
  Change change{&variable,
                variable.value
                    ? variable.value
                    : initial_value(variable, converter, has_zeros ? declared[0].get() : nullptr),
                std::make_shared<Block>(memory)};
  commit({&change, 1}, converter);
  callers_memory_[&variable] = memory;
}

void VariableTable::use_arena(std::span<std::byte> arena) {
  if (arena_.data() != nullptr || has_models()) {
    throw Error(Fault::kArgument, "the session has an arena or a model already",
                "give the arena to a new session, before it attaches or runs a model");
  }
  if (reinterpret_cast<uintptr_t>(arena.data()) % kArenaAlignment != 0) {
    throw Error(Fault::kArgument,
                fmt::format("the arena is not aligned to {} bytes", kArenaAlignment),
                "take it from malloc");
  }
  require_apart(arena, "the arena");
  callers_memory_[nullptr] = arena_ = arena;
}

}  // namespace om2::runtime
