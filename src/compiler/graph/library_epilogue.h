// The epilogues that a GPU's libraries can apply to a matmul or a convolution.
#pragma once

#include <vector>

#include "compiler/graph/graph.h"

namespace om2 {

/// relu(scale * result + bias[column] + residual), of which any step may be missing.
struct LibraryEpilogue {
  float scale = 1;
  Value* bias = nullptr;      // Of rank 1.
  Value* residual = nullptr;  // Of the output's shape.
  bool relu = false;

  /// As the epilogue of `product`, whose output has the type of the bias and the residual.
  Expr expression(const Node& product) const;
  /// The reverse.
  static LibraryEpilogue of(const Node& product);
};

/// A start of a product's epilogue that has such a form.
struct EpilogueStart {
  Expr part;  // The epilogue reads result() through this alone.
  float scale = 1;
  Expr bias;      // Depends on no index but the column.
  Expr residual;  // A load that moves elements, and repeats none.
  bool relu = false;
  /// Whether the part's value has been rounded to the factors' type. The form has no such casts.
  bool is_rounded = false;
};

/// From result() itself to the longest.
std::vector<EpilogueStart> epilogue_starts(const Node& product, ElementType factor_type);

}  // namespace om2
