#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/layers.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

/// The weighted losses for log-probabilities [sample, class, ...], reduced as the node asks.
Value* likelihood_loss(const OpContext& op, Value* x) {
  Builder& b = op.builder();
  const Dim classes = x->shape[1];
  const Shape shape = join({x->shape[0]}, part(x->shape, 2));
  Value* labels = cast(b, with_shape(b, op.input(1), shape, "the target"), ElementType::kI64);
  Value* class_weights = op.has_input(2) ? with_shape(b, op.input(2), {classes}, "the weight")
                                         : filled(b, {classes}, literal(x->type, 1));
  b.require(either(less(0, classes), equal(product(shape), 0)), message("there are no classes"),
            "give at least one");

  const auto* ignored = op.find<int64_t>("ignore_index");
  // A value for each label that is not ignored, and zero for the others.
  const auto for_labels = [&](const std::function<Expr(const Index&, const Expr& label)>& value) {
    return b.map(shape, [&](const Index& at) {
      const Expr label = load(labels, at);
      const Expr skip = ignored == nullptr ? truth(0) : equal(label, Expr(Dim(*ignored)));
      const Expr counted = value(at, checked_index(select(skip, Dim(0), label), classes));
      return select(skip, literal(x->type, 0), counted);
    });
  };
  Value* weights = for_labels([&](const Index&, const Expr& label) {
    return cast(load_at(class_weights, {label}), x->type);
  });
  Value* losses = for_labels([&](const Index& at, const Expr& label) {
    std::vector<Expr> source(at.begin(), at.end());
    source.insert(source.begin() + 1, label);
    return -load_at(x, std::move(source)) * load(weights, at);
  });

  const std::string reduction = choice(op, "reduction", "mean", {"none", "sum", "mean"});
  if (reduction == "none") return losses;
  const std::vector<size_t> axes = first_axes(shape.size());
  Value* sum = reduce(b, Op::kAdd, losses, axes, false);
  if (reduction == "sum") return sum;
  return elementwise(b, Op::kDiv, sum, reduce(b, Op::kAdd, weights, axes, false));
}

Value* scores_of(const OpContext& op) {
  op.require_rank(op.input(0), 2, kMaxRank);
  op.require_float(op.input(0));
  return widen(op.builder(), op.input(0));
}

void lower_negative_log_likelihood_loss(OpContext& op) {
  op.set_output(cast(op.builder(), likelihood_loss(op, scores_of(op)), op.input(0)->type));
}

void lower_softmax_cross_entropy_loss(OpContext& op) {
  Builder& b = op.builder();
  Value* log_probabilities = normalise(b, scores_of(op), {Normalise::Kind::kLogSoftmax, 1});
  op.set_output(cast(b, likelihood_loss(op, log_probabilities), op.input(0)->type));
  op.set_output(1, cast(b, log_probabilities, op.input(0)->type));
}

constexpr OpDef kOperators[] = {
    {"NegativeLogLikelihoodLoss", lower_negative_log_likelihood_loss, 3, "ignore_index reduction"},
    {"SoftmaxCrossEntropyLoss", lower_softmax_cross_entropy_loss, 3, "ignore_index reduction"},
};

}  // namespace

std::span<const OpDef> losses_operators() { return kOperators; }

}  // namespace om2
