// Small ONNX models, written briefly, and what the importer makes of them as one line of text.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "compiler/import/import.h"
#include "om2_onnx.pb.h"

namespace om2 {

using Names = std::vector<std::string>;
using Attributes = std::vector<proto::AttributeProto>;
using Nodes = std::vector<proto::NodeProto>;

/// A type with a capital letter is a standard operator; others are in the domain "local".
proto::NodeProto node(const std::string& type, const Names& inputs, const Names& outputs,
                      const Attributes& attributes = {});
proto::GraphProto graph(const Names& inputs, const Nodes& nodes, const Names& outputs);
proto::FunctionProto function(const std::string& name, const Names& inputs, const Nodes& nodes,
                              const Names& outputs);
proto::ModelProto model(const proto::GraphProto& graph,
                        const std::vector<proto::FunctionProto>& functions = {});
proto::TensorProto tensor(int type, const std::vector<int64_t>& dims, const std::string& raw = "");

/// A model whose one output is this weight, named "w".
proto::ModelProto model_of(proto::TensorProto weight);

proto::AttributeProto attribute(const std::string& name, int64_t value);
proto::AttributeProto attribute(const std::string& name, const proto::GraphProto& value);
proto::AttributeProto reference(const std::string& name, const std::string& target);

OnnxModel imported(const std::string& bytes);
OnnxModel imported(const proto::ModelProto& model);

/// As in "x | w | y=Add(x,w) | y": inputs, constants, nodes and outputs. A name that an earlier
/// value has too gets a tick for each.
std::string outline(const proto::ModelProto& model);

/// The message of the error that importing gives.
std::string refusal(const std::string& bytes);
std::string refusal(const proto::ModelProto& model);

}  // namespace om2
