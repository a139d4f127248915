#pragma once

#include <map>
#include <memory>
#include <vector>

#include "compiler/custom/libraries.h"
#include "compiler/lower/lowering.h"

namespace om2 {

/// Turns the custom nodes of one model into calls.
class CustomLowering final : public CustomOperators {
 public:
  CustomLowering(const CustomLibraries& libraries, const CompileOptions& options);

  bool serve(const OnnxNode& node) const override;
  std::string contents() const override { return libraries_.contents(); }
  void lower(OpContext& op) override;

 private:
  void lower(const OpContext& op, CustomNode node);
  /// The node's first lowering with the same types and ranks, which may be this one.
  std::shared_ptr<CustomNode> share(const OnnxNode& source, CustomNode node);

  const CustomLibraries& libraries_;
  bool inputs_are_as_declared_;
  std::map<const OnnxNode*, std::vector<std::shared_ptr<CustomNode>>> lowered_;
};

}  // namespace om2
