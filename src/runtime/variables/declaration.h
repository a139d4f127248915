#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "archive/variable_info.h"
#include "runtime/interface.h"
#include "runtime/variables/value.h"

namespace om2::runtime {

/// A variable as one model knows it.
struct Declaration {
  std::shared_ptr<const Interface> interface;
  size_t index = 0;
  std::string model;   // For messages: "model 'a' of 'a.om2'".
  ValueHandle weight;  // Its value in the archive, which all sessions share, if it has one.

  const VariableInfo& info() const { return interface->info().variables[index]; }
  const Port& port() const { return interface->variables()[index]; }

  /// Whether the model can read such a value.
  bool accepts(const VariableValue& value) const;
  /// The same, or one that the model may have grown past what it can read.
  bool may_hold(const VariableValue& value) const;
  /// Whether some value would suit both models.
  bool agrees_with(const Declaration& other) const;
  /// Whether a run extends the value where it lies.
  bool appends() const { return info().growth_axis && info().growth_axis == info().order.front(); }
};

/// A model's. Sessions hold them weakly, so that an unloaded model has no further say.
using Declarations = std::shared_ptr<const std::vector<Declaration>>;

/// Throws Fault::kArchive if the metadata contradicts itself.
Declarations declare_variables(const std::shared_ptr<const Interface>& interface,
                               std::span<const Bytes> weights, const std::string& archive);

}  // namespace om2::runtime
