// Expressions and their leaves. Arithmetic is in expr_rules.cpp.
#include "compiler/graph/expr.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "compiler/graph/constant_math.h"
#include "compiler/graph/graph.h"

namespace om2 {

std::string_view name_of(Op op) {
  // clang-format off
  constexpr std::string_view kNames[] = {
      "literal", "dim", "load", "result", "cast", "bit_cast", "branch", "check",
      "select", "add", "sub", "mul", "div", "rem", "min", "max", "neg", "abs", "sign",
      "less", "less_equal", "equal", "is_nan",
      "bit_and", "bit_or", "bit_xor", "bit_not", "shift_left", "shift_right",
      "floor", "ceil", "round", "trunc", "sqrt",
      "pow", "exp", "expm1", "log", "log1p", "tanh", "erf", "sigmoid", "gelu",
      "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"};
  // clang-format on
  static_assert(std::size(kNames) == static_cast<size_t>(Op::kAtanh) + 1);
  return kNames[static_cast<size_t>(op)];
}

Expr::Expr(const Dim& dim)
    : Expr(ExprNode{.op = Op::kDim, .type = ElementType::kI64, .dim = dim}) {}

Expr::Expr(ExprNode node) {
  node.uses = node.dim.uses();
  node.loads = node.op == Op::kLoad;
  node.reads_result = node.op == Op::kResult;
  node.can_fail = node.op == Op::kCheck;
  node.fingerprint = {
      static_cast<uint64_t>(node.op) << 16 | static_cast<uint64_t>(node.type) << 8 |
          static_cast<uint64_t>(node.failure),
      node.value != nullptr ? node.value->id : std::bit_cast<uint64_t>(node.number)};
  if (node.op == Op::kDim) node.fingerprint.add(node.dim.fingerprint());
  for (const Expr& arg : node.args) {
    node.uses |= arg->uses;
    node.loads |= arg->loads;
    node.reads_result |= arg->reads_result;
    node.can_fail |= arg->can_fail;
    node.fingerprint.add(arg->fingerprint);
  }
  node_ = std::make_shared<const ExprNode>(std::move(node));
}

Op Expr::op() const { return node_->op; }

ElementType Expr::type() const { return node_->type; }

const Expr& Expr::arg(size_t position) const { return node_->args.at(position); }

std::optional<Dim> Expr::as_dim() const {
  const bool wrapped = type() == ElementType::kU64 && node_->dim.bounds().min < 0;
  return op() == Op::kDim && !wrapped ? std::optional(node_->dim) : std::nullopt;
}

bool Expr::is_constant() const {
  return op() == Op::kLiteral || (op() == Op::kDim && node_->dim.is_constant());
}

std::optional<double> Expr::as_number() const {
  if (!is_constant()) return std::nullopt;
  return op() == Op::kLiteral ? node_->number : cast_constant(*this, ElementType::kF64)->number;
}

bool operator==(const Expr& a, const Expr& b) {
  return a.node_ == b.node_ || (a.node_ && b.node_ && a->fingerprint == b->fingerprint);
}

Expr literal(ElementType type, double value) {
  return cast_constant(
      Expr(ExprNode{.op = Op::kLiteral, .type = ElementType::kF64, .number = value}), type);
}

Expr integer(ElementType type, int64_t value) { return cast_constant(Dim(value), type); }

Expr truth(const Dim& condition) {
  return Expr(ExprNode{.op = Op::kDim, .type = ElementType::kBool, .dim = condition});
}

Expr result(ElementType type) { return Expr(ExprNode{.op = Op::kResult, .type = type}); }

Expr load(Value* value, const Index& index) { return load_at(value, {index.begin(), index.end()}); }

Expr load_at(Value* value, std::vector<Expr> index) {
  require_invariant(index.size() == value->rank(), "a load's index has the wrong rank");
  std::vector<int64_t> position;
  bool never_evaluated = false;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    require_invariant(index[axis].type() == ElementType::kI64, "a load's index is not int64");
    const Dim& extent = value->shape[axis];
    if (extent == 1 && !index[axis]->can_fail) index[axis] = Dim(0);
    never_evaluated |= extent == 0;
    if (!index[axis].is_constant()) continue;
    position.push_back(index[axis]->dim.constant());
    never_evaluated |= position.back() < 0 || position.back() >= extent.bounds().max;
  }
  const bool can_fail = std::ranges::any_of(index, [](const Expr& at) { return at->can_fail; });
  if (never_evaluated && !can_fail) return literal(value->type, 0);
  if (position.size() == index.size() && (value->elements || value->data)) {
    const int64_t flat = dot(to_shape(position), dense_strides(value->shape)).constant();
    return value->elements ? (*value->elements)[flat]
                           : element_of(value->type, value->data->view.data(), flat);
  }
  if (value->elements && !can_fail) {
    const std::vector<Expr>& elements = *value->elements;
    if (std::ranges::count(elements, elements[0]) == std::ssize(elements)) return elements[0];
  }
  return Expr(
      ExprNode{.op = Op::kLoad, .type = value->type, .args = std::move(index), .value = value});
}

ElementType arithmetic_type(ElementType type) {
  return is_float(type) && bits_of(type) < 32 ? ElementType::kF32 : type;
}

}  // namespace om2
