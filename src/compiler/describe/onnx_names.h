#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/plan/plan.h"

namespace om2 {

/// The values that have an ONNX name. Call it before the passes: they dissolve views into their
/// readers, and a view is often the only name that a task's output has.
std::vector<const Value*> named_values(const Graph& graph);

/// An operand's memory, seen as an ONNX value where there is one that covers it.
struct NamedStorage {
  std::string name;
  Shape shape;
  Storage storage;
};

/// Finds the ONNX values that the operands of a plan's tasks stand for.
class OnnxNames {
 public:
  OnnxNames(const Plan& plan, const std::vector<const Value*>& named);

  NamedStorage of_input(const Value* value) const;
  NamedStorage of_output(const Task& task, const Value* value) const;

 private:
  /// A name for the elements of `value`, were they to lie in `storage`.
  std::optional<NamedStorage> find(const Value* value, const Storage& storage) const;

  const Plan& plan_;
  std::map<const Value*, std::vector<const Value*>> views_;  // Those that rearrange all of a value.
  std::map<const Value*, const Value*> originals_;           // Of the plan's own copies.
};

}  // namespace om2
