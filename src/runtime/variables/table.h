#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "om2/om2.h"
#include "runtime/variables/variable.h"

namespace om2::runtime {

/// A session's variables, the models that declare them, and the caller's memory for them. Not for
/// several threads at once.
class VariableTable {
 public:
  using Variables = std::map<std::string, Variable, std::less<>>;

  Variables& variables() { return variables_; }
  /// Those that are still loaded, in the order in which they were attached.
  std::vector<Declarations> models() const;
  bool has_models() const { return !models().empty(); }
  bool uses_callers_memory() const { return !callers_memory_.empty(); }

  /// Adds it if it is new.
  Variable& operator[](std::string_view name);
  /// Whether it has a value or a home, or a model declares it or starts another from it.
  bool knows(std::string_view name) const;
  /// Throws Fault::kArgument, listing the names, unless it is known.
  Variable& known(std::string_view name);

  /// The model's variables, in its order. Throws, changing nothing, if it cannot join the others.
  std::span<Variable* const> attach(const Declarations& model, const Converter& converter);

  /// What a variable starts as: by the first model that gives it a source or a weight, or else as
  /// the zeros of `running`, for these inputs. Null if there is neither.
  ValueHandle initial_value(const Variable& variable, const Converter& converter,
                            const Declaration* running = nullptr,
                            std::span<const om2_value* const> inputs = {}, size_t depth = 0);

  void bind(Variable& variable, std::span<std::byte> memory, const Converter& converter);
  void use_arena(std::span<std::byte> arena);
  /// Throws Fault::kArgument if the memory overlaps any that those two were given.
  void require_apart(std::span<std::byte> memory, std::string_view user) const;

 private:
  std::vector<Variable*> admit(const Declarations& model, const Converter& converter);
  void house_in_arena(const Declarations& model, std::span<Variable* const> variables,
                      const Converter& converter);
  ValueHandle value_of_source(const Declaration& declaration, const Converter& converter,
                              size_t depth);

  Variables variables_;
  std::map<Declarations::weak_type, std::vector<Variable*>, std::owner_less<>> by_model_;
  std::vector<Declarations::weak_type> models_;
  std::span<std::byte> arena_;
  size_t arena_used_ = 0;
  /// By the variable that it was given for; by null for the arena.
  std::map<const Variable*, std::span<std::byte>> callers_memory_;
};

}  // namespace om2::runtime
