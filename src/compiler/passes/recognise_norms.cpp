#include "compiler/graph/expr_walk.h"
#include "compiler/passes/fusion.h"
#include "compiler/passes/passes.h"

namespace om2 {
namespace {

/// The average of `term` along one axis of the map that is being matched.
struct Mean {
  size_t axis;
  Expr term;
};

std::optional<Mean> as_mean(const Expr& expr, const Shape& shape) {
  const Expr quotient = look_through(expr);
  if (quotient.op() != Op::kDiv && quotient.op() != Op::kMul) return std::nullopt;
  const Expr& sum = quotient.arg(0);
  const Node* producer = sum.op() == Op::kLoad ? sum->value->producer : nullptr;
  const Reduce* reduce = producer != nullptr ? producer->as<Reduce>() : nullptr;
  if (reduce == nullptr || reduce->combine != Op::kAdd || reduce->extents.size() != 1 ||
      producer->epilogue.op() != Op::kResult) {
    return std::nullopt;
  }
  const Dim& count = reduce->extents[0];
  const std::optional<Index> index = index_of(sum);
  if (!index || quotient != sum / cast(Expr(count), sum.type())) return std::nullopt;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == count && (sum->uses & index_bit(static_cast<int>(axis))) == 0) {
      return Mean{axis, substitute(producer->body, join(*index, {loop_index(shape)[axis]}))};
    }
  }
  return std::nullopt;
}

/// For `factor` = sqrt(z) as a divisor, or its inverse as a multiplier, z.
Expr under_root(Op op, const Expr& factor) {
  const Expr expr = look_through(factor);
  if (op == Op::kDiv) return expr.op() == Op::kSqrt ? look_through(expr.arg(0)) : Expr();
  if (expr.op() == Op::kPow && expr.arg(1).as_number() == -0.5) return look_through(expr.arg(0));
  if (expr.op() != Op::kDiv || expr.arg(0).as_number() != 1) return {};
  return under_root(Op::kDiv, expr.arg(1));
}

bool recognise(Node& node, const Expr& x, const Expr& factor) {
  const Shape& shape = node.output()->shape;
  const Expr radicand = under_root(node.body.op(), factor);
  if (!radicand.exists() || radicand.op() != Op::kAdd || !radicand.arg(1).is_constant())
    return false;
  const std::optional<Mean> square = as_mean(radicand.arg(0), shape);
  if (!square || look_through(square->term) != x * x) return false;

  Normalise how{Normalise::Kind::kRmsNorm, square->axis,
                static_cast<float>(radicand.arg(1)->number)};
  Expr source = x;
  if (const Expr centred = look_through(x); centred.op() == Op::kSub) {
    const std::optional<Mean> mean = as_mean(centred.arg(1), shape);
    if (mean && mean->axis == how.axis && mean->term == centred.arg(0)) {
      how.kind = Normalise::Kind::kLayerNorm;
      source = centred.arg(0);
    }
  }
  node.primitive = how;
  node.body = std::move(source);
  node.epilogue = result(ElementType::kF32);
  return true;
}

}  // namespace

int64_t recognise_norms(Graph& graph) {
  int64_t count = 0;
  for_each_node(graph.main, [&](Node& node) {
    if (!node.is<Map>() || node.body.type() != ElementType::kF32) return;
    const Expr body = node.body;
    if (body.op() != Op::kDiv && body.op() != Op::kMul) return;
    if (recognise(node, body.arg(0), body.arg(1)) ||
        (body.op() == Op::kMul && recognise(node, body.arg(1), body.arg(0)))) {
      ++count;
    }
  });
  return count;
}

}  // namespace om2
