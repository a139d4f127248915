#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "compiler/graph/builder.h"
#include "compiler/import/onnx_model.h"
#include "compiler/lower/operator.h"

namespace om2 {

using OperatorLookup = const OpDef* (*)(std::string_view domain, std::string_view type);

std::vector<const OnnxGraph*> subgraphs_of(const OnnxNode& node);

/// Walks ONNX graphs, and keeps what each ONNX value has become.
class Lowering {
 public:
  Lowering(const OnnxModel& model, OperatorLookup lookup, Builder& builder);

  Builder& builder() const { return builder_; }
  const OnnxModel& model() const { return model_; }

  /// Lowers the nodes of `graph` into the builder's current block, and gives its outputs.
  std::vector<Value*> lower(const OnnxGraph& graph, const std::vector<Value*>& inputs);

  Value* value(OnnxValueId id) const { return values_.at(id); }
  void define(OnnxValueId id, Value* value) { values_.at(id) = value; }

  /// Asks for the model to be specialised on the inputs from which `id` is computed: on their
  /// values where it needs those, and on their shapes.
  [[noreturn]] void need_value_of(OnnxValueId id, const std::string& cause) const;
  [[noreturn]] void need_input_shapes(const std::string& cause) const;

 private:
  void lower(const OnnxNode& node);

  const OnnxModel& model_;
  OperatorLookup lookup_;
  Builder& builder_;
  std::vector<Value*> values_;
  std::map<const OnnxNode*, int> origins_;
};

}  // namespace om2
