#pragma once

#include <vector>

#include "compiler/codegen/expr_writer.h"

namespace om2 {

/// The loop indices of generated kernels. Those of a reduction's own loops follow.
constexpr int kBatchAxis = 0;
constexpr int kRowAxis = 1;
constexpr int kColumnAxis = 2;

/// Expresses a node's axes by the few loops of a kernel.
class LoopNest {
 public:
  explicit LoopNest(Shape extents) : extents_(std::move(extents)), index_(extents_.size()) {}

  /// Lets one loop count `axes`, the outermost first. Gives its extent.
  Dim assign(int loop, const std::vector<size_t>& axes);
  /// The same for the longest tail of `axes` along which every address and index in `exprs` moves
  /// evenly, so that the loop needs no division. Takes that tail out of `axes`.
  Dim assign_tail(int loop, std::vector<size_t>& axes, const std::vector<Expr>& exprs,
                  const KernelText& text);

  Expr operator()(const Expr& expr) const;
  const Index& index() const { return index_; }

 private:
  Shape extents_;
  Index index_;
};

/// For [batch..., rows, columns].
LoopNest matrix_nest(const Shape& extents);

/// In which the axes of the node's output lie in memory.
AxisOrder output_order(const Node& node, const KernelText& text);

/// A load of the element of `value` at `index`, never folded: what a store takes as its target.
Expr element(Value* value, std::vector<Expr> index);
/// The same in a node's output; `index` may go on with the axes of a reduction.
Expr output_element(const Node& node, const Index& index);

/// Writes `const auto sink = ...`: from the batch (if it has one) and the row to a function of the
/// column, a vector and its lanes, which applies the node's epilogue and stores the result.
void write_sink(ExprWriter& writer, const Node& node, const LoopNest& nest, bool has_batch);

}  // namespace om2
