#include "runtime/streams/captured_run.h"

namespace om2::runtime {

// No model takes a higher rank, and the run refuses one without reading the shape.
constexpr size_t kLongestShapeRead = 64;

CapturedRun::CapturedRun(std::span<const om2_value> inputs, const om2_run_options& options,
                         size_t output_count)
    : inputs_(inputs.begin(), inputs.end()), options_(options) {
  for (om2_value& input : inputs_) {
    if (input.name != nullptr) input.name = names_.emplace_front(input.name).c_str();
    capture_shape(input);
    if (input.kind != OM2_SEQUENCE || input.elements == nullptr) continue;
    auto& elements = sequences_.emplace_front(input.elements, input.elements + input.length);
    for (om2_value& element : elements) capture_shape(element);
    input.elements = elements.data();
  }
  if (options.buffers != nullptr && options.buffer_count == output_count) {
    buffers_.assign(options.buffers, options.buffers + output_count);
    options_.buffers = buffers_.data();
  }
}

void CapturedRun::capture_shape(om2_value& tensor) {
  if (tensor.kind != OM2_TENSOR || tensor.shape == nullptr || tensor.rank > kLongestShapeRead)
    return;
  tensor.shape = shapes_.emplace_front(tensor.shape, tensor.shape + tensor.rank).data();
}

}  // namespace om2::runtime
