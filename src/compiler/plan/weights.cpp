#include "compiler/plan/weights.h"

#include <algorithm>

#include "kernels/conv_choice.h"
#include "kernels/elements.h"

namespace om2 {
namespace {

/// The offsets of all the positions along `axes`, in row-major order.
std::vector<int64_t> offsets_along(const std::vector<Panels::Axis>& axes) {
  std::vector<int64_t> offsets = {0};
  for (const Panels::Axis& axis : axes) {
    std::vector<int64_t> finer;
    for (const int64_t outer : offsets) {
      for (int64_t step = 0; step < axis.extent; ++step)
        finer.push_back(outer + step * axis.stride);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

Dim count_along(const std::vector<Panels::Axis>& axes) {
  Dim count = 1;
  for (const Panels::Axis& axis : axes) count = count * axis.extent;
  return count;
}

std::vector<float> pack(const Panels& panels, const std::byte* source) {
  std::vector<float> packed(product(panels.packed_shape()).constant());
  const std::vector<int64_t> rows = offsets_along(panels.rows);
  float* target = packed.data();
  for (const int64_t matrix : offsets_along(panels.matrices)) {
    for (int64_t first = 0; first < panels.columns.extent; first += kPanelColumns) {
      const int64_t width = std::min(kPanelColumns, panels.columns.extent - first);
      for (const int64_t row : rows) {
        for (int64_t column = 0; column < width; ++column) {
          const int64_t at =
              panels.offset + matrix + row + (first + column) * panels.columns.stride;
          target[column] = kernels::F32::read(source, at);
        }
        target += kPanelColumns;
      }
    }
  }
  return packed;
}

std::vector<float> transform(const Panels& panels, const std::byte* source) {
  std::vector<float> packed(product(panels.packed_shape()).constant());
  const auto filter = [&](int64_t output, int64_t input, int64_t h, int64_t w) {
    return kernels::F32::read(source, panels.offset + output * panels.columns.stride +
                                          h * panels.rows[0].stride + w * panels.rows[1].stride +
                                          input * panels.rows[2].stride);
  };
  kernels::winograd_weights(panels.winograd_side, panels.rows[2].extent, panels.columns.extent,
                            filter, packed.data());
  return packed;
}

}  // namespace

Shape Panels::packed_shape() const {
  if (winograd_side != 0) {
    return {kernels::winograd_points(winograd_side), ceil_div(columns.extent, kPanelColumns),
            rows[2].extent, kPanelColumns};
  }
  return {count_along(matrices), ceil_div(columns.extent, kPanelColumns), count_along(rows),
          kPanelColumns};
}

Fingerprint Panels::fingerprint() const {
  Fingerprint key;
  key.add(offset)
      .add(columns.extent)
      .add(columns.stride)
      .add(std::ssize(matrices))
      .add(winograd_side);
  for (const Axis& axis : matrices) key.add(axis.extent).add(axis.stride);
  for (const Axis& axis : rows) key.add(axis.extent).add(axis.stride);
  return key;
}

Bytes Weight::bytes() const {
  const Bytes& data = source->data.value();
  if (!panels) return data;
  return Bytes::holding((panels->winograd_side != 0 ? transform : pack)(*panels, data.view.data()));
}

std::string Weight::packing() const {
  if (!panels) return "dense";
  const int side = panels->winograd_side;
  return side != 0 ? "panels16-winograd" + std::to_string(side) : "panels16";
}

}  // namespace om2
