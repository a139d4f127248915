#pragma once

#include <string>
#include <vector>

#include "compiler/graph/graph.h"

namespace om2 {

/// Columns in a panel of packed weights; kernels/tile.h has the same number.
constexpr int64_t kPanelColumns = 16;

/// Matrices within a float32 tensor, to be packed as [matrix][ceil(columns / 16)][row][16].
/// Matrices and rows may each be counted by several axes.
struct Panels {
  struct Axis {
    int64_t extent;
    int64_t stride;
  };
  int64_t offset = 0;
  std::vector<Axis> matrices;
  std::vector<Axis> rows;
  Axis columns;
  /// If not 0, the rows are the [3, 3, channels] of one matrix of filters, which is transformed
  /// into a matrix for each of Winograd's points.
  int winograd_side = 0;

  /// [matrices, panels, rows, 16].
  Shape packed_shape() const;
  Fingerprint fingerprint() const;
};

/// A constant in the form in which the archive stores it.
struct Weight {
  const Value* source = nullptr;
  std::optional<Panels> panels;

  std::string packing() const;
  Bytes bytes() const;
};

}  // namespace om2
