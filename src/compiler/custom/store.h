#pragma once

#include <functional>
#include <span>
#include <string>

#include "archive/writer.h"
#include "compiler/graph/graph.h"

namespace om2 {

/// Stores a weight, and adds it to the end of the model's list.
using AddWeight = std::function<void(const Bytes& bytes, const std::string& packing)>;

/// Puts the nodes into the model's metadata, and their libraries, attributes and state into the
/// archive.
void store_custom_nodes(std::span<const CustomNode* const> nodes, ModelInfo& model,
                        ArchiveWriter& archive, const AddWeight& add_weight);

}  // namespace om2
