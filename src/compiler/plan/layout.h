#pragma once

#include <map>
#include <optional>

#include "compiler/plan/plan.h"

namespace om2 {

/// Chooses the order in which each computed tensor's axes lie in memory. Convolutions work
/// channels-last, and maps follow what they read, so that a network changes layout only at its
/// ends.
class Layouts {
 public:
  /// Collects, from the last node to the first, the orders that readers would like. The results of
  /// blocks are row-major, unless `result_orders` has them.
  Layouts(Block& main, std::map<const Value*, AxisOrder> result_orders);

  /// For the output of `node`, whose operands have their storage in `plan`.
  AxisOrder choose(const Node& node, const Plan& plan) const;

  /// The order without which a reader would have to copy `value`, if there is one.
  std::optional<AxisOrder> needed(const Value* value) const;

 private:
  struct Wish {
    AxisOrder order;
    bool needed;
  };

  void collect(const Block& block);
  void collect(const Node& node);
  void wish(const Value* value, Wish wish);

  std::map<const Value*, AxisOrder> result_orders_;
  std::map<const Value*, Wish> wishes_;
};

/// The loop, among [first, end), along which the widest load of `expr` is contiguous.
std::optional<size_t> contiguous_axis(const Expr& expr, size_t first, size_t end, const Plan& plan);

}  // namespace om2
