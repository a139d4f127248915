#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "archive/reader.h"
#include "loader/node_view.h"
#include "loader/operator_library.h"
#include "runtime/store.h"

namespace om2::runtime {

using OperatorStore = Store<OperatorLibrary, OM2_STORE_LIBRARIES>;

/// A custom node of a loaded model, with the instance that its operator has restored for it.
class RestoredNode {
 public:
  /// `weights` are the node's own. Errors name neither node nor library.
  RestoredNode(CustomNodeInfo info, std::string place, std::span<const Bytes> weights,
               OperatorStore::Handle library);
  ~RestoredNode();
  RestoredNode(const RestoredNode&) = delete;
  RestoredNode& operator=(const RestoredNode&) = delete;

  const CustomNodeInfo& info() const { return info_; }
  /// Names the node and its library.
  const std::string& place() const { return place_; }
  const om2_op_node* view() const { return view_.get(); }
  const om2_operator& steps() const { return steps_; }
  const void* instance() const { return instance_; }

 private:
  CustomNodeInfo info_;
  std::string place_;
  std::vector<Bytes> weights_;
  OperatorStore::Handle library_;
  NodeView view_;
  const om2_operator& steps_;
  void* instance_ = nullptr;
};

using RestoredNodes = std::vector<std::unique_ptr<const RestoredNode>>;

/// The images of the model's custom libraries, with their hashes checked.
std::vector<Bytes> custom_images(const ArchiveReader& archive, const ModelInfo& model);

/// Loads those of the images that are not in the process yet, and restores each custom node.
RestoredNodes restore_custom_nodes(const ModelInfo& model, std::span<const Bytes> images,
                                   std::span<const Bytes> weights);

}  // namespace om2::runtime
