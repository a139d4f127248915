#pragma once

#include <string>
#include <vector>

#include "archive/form.h"
#include "compiler/graph/graph.h"

namespace om2 {

/// How the kernels of products read a weight.
struct Packing {
  Panels panels;
  /// If not 0, the rows are the [3, 3, channels] of one matrix of filters, which is transformed
  /// into a matrix for each of Winograd's points.
  int winograd_side = 0;

  /// [matrices, panels, rows, 16].
  Shape shape() const;
  Fingerprint fingerprint() const;
};

/// A constant in the form in which the archive stores it.
struct Weight {
  const Value* source = nullptr;
  std::optional<Packing> packed;

  std::string packing() const;
  Bytes bytes() const;
};

}  // namespace om2
