#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "archive/variable_info.h"
#include "compiler/graph/graph.h"

namespace om2 {

/// Chooses the order in which each variable lies in memory. A cache that grows by Concat has that
/// axis outermost, so that the new part follows the old one's bytes; state that a convolution reads
/// is channels-last.
class VariableLayouts {
 public:
  /// Enters the orders and growth axes in `variables`, which describe those of the graph.
  VariableLayouts(const Graph& graph, std::span<VariableInfo> variables);

  /// The variable that a parameter of any block stands for.
  std::optional<size_t> variable_of(const Value* parameter) const;
  /// The variable that a result of the main block is the next value of.
  std::optional<size_t> written_by(int result) const;
  const AxisOrder& order_of(size_t variable) const { return variables_[variable].order; }
  /// By each value that some block gives as a variable's next.
  std::map<const Value*, AxisOrder> orders_of_results() const;

  /// Whether `value`, as that result, is the variable itself or a Concat that appends to it.
  bool extends(const Value* value, int result) const;

 private:
  void follow_parameters();
  void follow_results(const Value* value, size_t variable);
  std::optional<size_t> concat_axis(const Value* value, size_t variable) const;

  const Graph& graph_;
  std::span<VariableInfo> variables_;
  std::map<const Value*, size_t> parameters_;
  std::map<size_t, size_t> writers_;  // From results of the main block to variables.
  std::vector<std::pair<const Value*, size_t>> results_;  // Of any block, with their variables.
  std::set<std::pair<const Value*, size_t>> followed_;
};

}  // namespace om2
