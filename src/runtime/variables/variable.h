#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/variables/declaration.h"
#include "runtime/variables/value.h"

namespace om2::runtime {

template <class T>
std::vector<std::shared_ptr<T>> still_held(const std::vector<std::weak_ptr<T>>& objects) {
  std::vector<std::shared_ptr<T>> live;
  for (const std::weak_ptr<T>& object : objects) {
    if (std::shared_ptr<T> held = object.lock()) live.push_back(std::move(held));
  }
  return live;
}

/// One name in a session.
struct Variable {
  using Declared = std::vector<std::shared_ptr<const Declaration>>;

  /// By the models that are still loaded, in the order in which they were attached.
  Declared declared() const { return still_held(declarations); }
  /// The widest type that they give it, unless one gives it `type` or there is none.
  ElementType declared_type_for(ElementType type) const;
  std::optional<size_t> growth_axis() const;
  /// An object for a run to write the next value into: a former value, if nobody holds that.
  std::shared_ptr<VariableValue> blank();

  std::string name;
  ValueHandle value;  // Null until its first use.
  ValueHandle former;
  std::shared_ptr<Block> home;  // The caller's memory for it, if any.
  std::vector<std::weak_ptr<const Declaration>> declarations;
};

/// A new value or none, and perhaps a new home.
struct Change {
  Variable* variable;
  ValueHandle value;
  std::shared_ptr<Block> home = {};
};

/// Makes all the changes, or throws and makes none. It uses them up.
void commit(std::span<Change> changes, const Converter& converter);

}  // namespace om2::runtime
