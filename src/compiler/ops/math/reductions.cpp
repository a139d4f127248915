// Operators that combine the elements along axes: reductions, running totals and Softmax.
#include <cmath>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/running.h"

namespace om2 {
namespace {

/// Along which axes a node reduces.
class Reduction {
 public:
  explicit Reduction(const OpContext& op)
      : b_(op.builder()),
        axes_(op.axes(attribute_or_integers(op, "axes", 1), op.input(0)->rank())),
        keep_axes_(op.flag("keepdims", true)) {
    if (axes_.empty() && !op.flag("noop_with_empty_axes")) axes_ = first_axes(op.input(0)->rank());
  }

  Value* combine(Op op, Value* x) const { return reduce(b_, op, x, axes_, keep_axes_); }
  Value* sum(Value* x) const { return combine(Op::kAdd, x); }
  Value* average(Value* x) const { return mean(b_, x, axes_, keep_axes_); }
  /// In a shape that broadcasts against x.
  Value* peak(Value* x) const { return reduce(b_, Op::kMax, x, axes_, true); }

 private:
  Builder& b_;
  std::vector<size_t> axes_;
  bool keep_axes_;
};

template <Op kOp>
Value* applied(Builder& b, Value* x) {
  return unary(b, x, [](const Expr& element) { return apply(kOp, {element}); });
}

Value* squared(Builder& b, Value* x) {
  return unary(b, x, [](const Expr& element) { return element * element; });
}

/// In a type that can hold roots and logarithms.
Value* as_real(Builder& b, Value* x) {
  return is_float(x->type) ? x : cast(b, x, ElementType::kF64);
}

template <Op kOp>
Value* combined(Builder& /*b*/, const Reduction& along, Value* x) {
  return along.combine(kOp, x);
}

Value* average(Builder& /*b*/, const Reduction& along, Value* x) { return along.average(x); }

Value* l1_norm(Builder& b, const Reduction& along, Value* x) {
  return along.sum(applied<Op::kAbs>(b, x));
}

Value* sum_of_squares(Builder& b, const Reduction& along, Value* x) {
  return along.sum(squared(b, x));
}

Value* l2_norm(Builder& b, const Reduction& along, Value* x) {
  return applied<Op::kSqrt>(b, sum_of_squares(b, along, as_real(b, x)));
}

Value* log_sum(Builder& b, const Reduction& along, Value* x) {
  return applied<Op::kLog>(b, along.sum(as_real(b, x)));
}

Value* log_sum_exp(Builder& b, const Reduction& along, Value* x) {
  x = as_real(b, x);
  Value* shift = unary(b, along.peak(x), [](const Expr& peak) {
    return select(less(apply(Op::kAbs, {peak}), HUGE_VAL), peak, literal(peak.type(), 0));
  });
  Value* shifted = log_sum(b, along, applied<Op::kExp>(b, elementwise(b, Op::kSub, x, shift)));
  return elementwise(b, Op::kAdd, shifted, reshape(b, shift, shifted->shape));
}

template <Value* (*kFormula)(Builder&, const Reduction&, Value*)>
void lower_reduction(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  op.set_output(cast(b, kFormula(b, Reduction(op), widen(b, x)), x->type));
}

template <Normalise::Kind kKind>
void lower_softmax(OpContext& op) {
  along_softmax_axis(op, [&](Value* x, size_t axis) {
    return normalise(op.builder(), x, {.kind = kKind, .axis = axis});
  });
}

void accumulate(const OpContext& op, const std::string& function, int64_t axis) {
  Value* x = op.input(0);
  const Running how{function, op.axis(axis, x->rank()), op.flag("exclusive"), op.flag("reverse")};
  op.set_output(running_total(op.builder(), x, how));
}

void lower_cum_sum(OpContext& op) { accumulate(op, "running_sum", only_integer(op, 1)); }

void lower_cum_prod(OpContext& op) { accumulate(op, "running_product", only_integer(op, 1)); }

void lower_log_cum_sum_exp(OpContext& op) {
  op.require_float(op.input(0));
  accumulate(op, "running_log_sum_exp", op.integer("axis", 0));
}

constexpr std::string_view kReduceAttributes = "axes keepdims noop_with_empty_axes";

constexpr OpDef kOperators[] = {
    {"CumProd", lower_cum_prod, 2, "exclusive reverse"},
    {"CumSum", lower_cum_sum, 2, "exclusive reverse"},
    {"LogCumSumExp", lower_log_cum_sum_exp, 1, "axis"},
    {"LogSoftmax", lower_softmax<Normalise::Kind::kLogSoftmax>, 1, "axis"},
    {"ReduceL1", lower_reduction<l1_norm>, 2, kReduceAttributes},
    {"ReduceL2", lower_reduction<l2_norm>, 2, kReduceAttributes},
    {"ReduceLogSum", lower_reduction<log_sum>, 2, kReduceAttributes},
    {"ReduceLogSumExp", lower_reduction<log_sum_exp>, 2, kReduceAttributes},
    {"ReduceMax", lower_reduction<combined<Op::kMax>>, 2, kReduceAttributes},
    {"ReduceMean", lower_reduction<average>, 2, kReduceAttributes},
    {"ReduceMin", lower_reduction<combined<Op::kMin>>, 2, kReduceAttributes},
    {"ReduceProd", lower_reduction<combined<Op::kMul>>, 2, kReduceAttributes},
    {"ReduceSum", lower_reduction<combined<Op::kAdd>>, 2, kReduceAttributes},
    {"ReduceSumSquare", lower_reduction<sum_of_squares>, 2, kReduceAttributes},
    {"Softmax", lower_softmax<Normalise::Kind::kSoftmax>, 1, "axis"},
};

}  // namespace

std::span<const OpDef> reductions_operators() { return kOperators; }

}  // namespace om2
