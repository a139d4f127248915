#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "compiler/import/onnx_model.h"
#include "om2_onnx.pb.h"

namespace om2 {

struct Scope;

/// An attribute, with the scope that gives meaning to the names in it if it is a graph.
struct BoundAttribute {
  const proto::AttributeProto* proto;
  const Scope* scope;
};

using BoundAttributes = std::map<std::string_view, BoundAttribute>;

/// One call of a local function.
struct FunctionCall {
  const proto::FunctionProto* function;
  const FunctionCall* caller;  // Null for a call from the model's own graph.
  std::string prefix;          // For the names of the nodes that it brings in.
  BoundAttributes attributes;
};

/// The names of a graph or of a function's body, while its nodes are read in the file's order.
struct Scope {
  using Names = std::unordered_map<std::string_view, OnnxValueId>;

  const Scope* outer = nullptr;
  const FunctionCall* call = nullptr;
  Names defined;   // The latest definition so far.
  Names upcoming;  // The first definition by a node, wherever it stands.

  /// The innermost definition so far. Failing that the nodes are out of order, and it is the
  /// innermost that is still to come.
  std::optional<OnnxValueId> find(std::string_view name) const {
    for (const auto names : {&Scope::defined, &Scope::upcoming}) {
      for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
        const auto entry = (scope->*names).find(name);
        if (entry != (scope->*names).end()) return entry->second;
      }
    }
    return std::nullopt;
  }
};

}  // namespace om2
