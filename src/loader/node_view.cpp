#include "loader/node_view.h"

#include "archive/damage.h"

namespace om2 {

om2_value tensor_view(ElementType type, std::span<const int64_t> shape,
                      std::span<const std::byte> data) {
  return {.kind = OM2_TENSOR,
          .type = static_cast<om2_type>(type),
          .rank = shape.size(),
          .shape = shape.data(),
          .data = data.data(),
          .bytes = data.size()};
}

NodeView::NodeView(const CustomNodeInfo& info, std::span<const Bytes> weights) {
  for (const CustomAttribute& attribute : info.attributes) {
    attributes_.push_back(view_of(attribute, weights[attributes_.size()].view));
    attributes_.back().name = attribute.name.c_str();
  }
  const auto state = info.state_bytes > 0 ? weights.back().view : std::span<const std::byte>();
  node_ = {.struct_size = sizeof(om2_op_node),
           .name = info.name.c_str(),
           .opset = info.opset,
           .input_count = info.inputs.size(),
           .output_count = info.output_count,
           .attribute_count = attributes_.size(),
           .attributes = attributes_.data(),
           .state = state.data(),
           .state_bytes = state.size()};
}

om2_value NodeView::view_of(const CustomAttribute& attribute, std::span<const std::byte> data) {
  if (attribute.type != ElementType::kString) {
    return tensor_view(attribute.type, attribute.shape, data);
  }
  std::vector<om2_value>& strings = strings_.emplace_back();
  for (const size_t length : attribute.lengths) {
    if (length >= data.size()) throw_damaged("an attribute does not match its description");
    strings.push_back(tensor_view(attribute.type, {}, data.first(length)));
    data = data.subspan(length + 1);
  }
  if (attribute.shape.empty() && strings.size() == 1) return strings.front();
  return {.kind = OM2_SEQUENCE,
          .type = OM2_STRING,
          .length = strings.size(),
          .elements = strings.data()};
}

}  // namespace om2
