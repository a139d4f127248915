#pragma once

#include <span>
#include <vector>

#include "archive/custom_info.h"
#include "om2/custom_op.h"

namespace om2 {

/// A node as its operator sees it. It points into its arguments.
class NodeView {
 public:
  /// `weights` are the node's own. Throws Fault::kArchive if they do not fit.
  NodeView(const CustomNodeInfo& info, std::span<const Bytes> weights);
  NodeView(const NodeView&) = delete;
  NodeView& operator=(const NodeView&) = delete;

  const om2_op_node* get() const { return &node_; }

 private:
  om2_value view_of(const CustomAttribute& attribute, std::span<const std::byte> data);

  std::vector<om2_value> attributes_;
  std::vector<std::vector<om2_value>> strings_;
  om2_op_node node_;
};

/// A tensor that points into its arguments. `data` may be empty.
om2_value tensor_view(ElementType type, std::span<const int64_t> shape,
                      std::span<const std::byte> data);

}  // namespace om2
