#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/element_type.h"
#include "compiler/graph/shape.h"

namespace om2 {

struct Value;

/// From kSelect on, each is the function of the same name in kernels/arithmetic.h or math.h.
// clang-format off
enum class Op : uint8_t {
  kLiteral, kDim, kLoad, kResult, kCast, kBitCast, kBranch, kCheck,
  kSelect, kAdd, kSub, kMul, kDiv, kRem, kMin, kMax, kNeg, kAbs, kSign,
  kLess, kLessEqual, kEqual, kIsNan,
  kBitAnd, kBitOr, kBitXor, kBitNot, kShiftLeft, kShiftRight,
  kFloor, kCeil, kRound, kTrunc, kSqrt,
  kPow, kExp, kExpm1, kLog, kLog1p, kTanh, kErf, kSigmoid, kGelu,
  kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kAsinh, kAcosh, kAtanh,
};
// clang-format on

std::string_view name_of(Op op);
/// Takes tens of instructions, not one or two.
constexpr bool is_costly(Op op) { return op >= Op::kPow; }
constexpr bool is_comparison(Op op) { return op >= Op::kLess && op <= Op::kIsNan; }

/// Why a kernel gives up; numbered as in kernel_abi.h.
enum class Failure : uint8_t { kIndexOutOfRange = 1, kDivisionByZero = 2, kInvalidValue = 3 };

struct ExprNode;

/// A scalar computed from loop indices and elements of tensors: what a kernel does for one element.
/// Immutable. The functions that make one fold constants, and keep integer arithmetic on Dims as
/// Dims, which is how shape arithmetic is followed symbolically.
class Expr {
 public:
  Expr() = default;
  /// An int64.
  Expr(const Dim& dim);  // NOLINT(google-explicit-constructor)
  explicit Expr(ExprNode node);

  /// Not operator bool, since ! and && build expressions.
  bool exists() const { return node_ != nullptr; }
  const ExprNode* operator->() const { return node_.get(); }
  const ExprNode& operator*() const { return *node_; }

  Op op() const;
  ElementType type() const;
  const Expr& arg(size_t position) const;

  /// An integer or bool that is known symbolically.
  std::optional<Dim> as_dim() const;
  bool is_constant() const;
  /// A constant of any type.
  std::optional<double> as_number() const;

  /// The same expression. For a comparison in the kernel, see equal().
  friend bool operator==(const Expr& a, const Expr& b);

 private:
  std::shared_ptr<const ExprNode> node_;
};

struct ExprNode {
  Op op;
  ElementType type;
  std::vector<Expr> args;  // For a load, its index.
  Dim dim;                 // kDim: any integer or bool. A uint64 constant is held wrapped.
  double number = 0;       // kLiteral: any float.
  Value* value = nullptr;  // kLoad.
  Failure failure = Failure::kInvalidValue;  // kCheck.

  // Derived from the above.
  Uses uses = 0;
  bool loads = false;
  bool reads_result = false;
  bool can_fail = false;
  Fingerprint fingerprint;
};

/// A constant, converted to `type` as a cast would.
Expr literal(ElementType type, double value);
Expr integer(ElementType type, int64_t value);
/// The lowest or highest value of a type: an infinity, for floats.
Expr extreme_value(ElementType type, bool highest);
/// A bool from a Dim that is 0 or 1.
Expr truth(const Dim& condition);
/// Element number `position` of packed data.
Expr element_of(ElementType type, const void* data, int64_t position);
/// Stores a constant into packed data.
void store_element(const Expr& constant, void* data, int64_t position);

/// An element of a tensor. The index is int64, and must be in range wherever it is evaluated.
Expr load(Value* value, const Index& index);
Expr load_at(Value* value, std::vector<Expr> index);
/// In an epilogue: what the primitive computed for this element.
Expr result(ElementType type);

/// As ONNX's Cast, without saturation for float8.
Expr cast(const Expr& x, ElementType type);
Expr bit_cast(const Expr& x, ElementType type);
/// Evaluates both sides.
Expr select(const Expr& condition, const Expr& a, const Expr& b);
/// Evaluates one side only, so the other may hold loads that would be out of range.
Expr branch(const Expr& condition, const Expr& a, const Expr& b);
/// `x` where the condition holds; elsewhere zero, and the run fails.
Expr check(const Expr& condition, const Expr& x, Failure failure);

/// Any operation from kAdd on. The operands have one type, or it throws Fault::kModel. Floats
/// narrower than 32 bits are computed in float32 and rounded after this one operation.
Expr apply(Op op, std::vector<Expr> args);

/// The type in which arithmetic on `type` is done: float32 for narrower floats, else itself.
ElementType arithmetic_type(ElementType type);
inline Expr widen(const Expr& x) { return cast(x, arithmetic_type(x.type())); }

/// The second operand of an operation: an Expr, or a number that takes the type of the first.
class Operand {
 public:
  Operand(Expr expr) : expr_(std::move(expr)) {}  // NOLINT(google-explicit-constructor)
  Operand(double number) : number_(number) {}     // NOLINT(google-explicit-constructor)
  Expr like(const Expr& other) const {
    return expr_.exists() ? expr_ : literal(other.type(), number_);
  }

 private:
  Expr expr_;
  double number_ = 0;
};

// Templates, so that they never compete with the operators of Dim.
template <class T>
concept IsExpr = std::same_as<T, Expr>;
Expr binary(Op op, const Expr& a, const Operand& b);
// clang-format off
Expr operator+(const IsExpr auto& a, const Operand& b) { return binary(Op::kAdd, a, b); }
Expr operator-(const IsExpr auto& a, const Operand& b) { return binary(Op::kSub, a, b); }
Expr operator*(const IsExpr auto& a, const Operand& b) { return binary(Op::kMul, a, b); }
Expr operator/(const IsExpr auto& a, const Operand& b) { return binary(Op::kDiv, a, b); }
Expr operator+(double a, const IsExpr auto& b) { return literal(b.type(), a) + b; }
Expr operator-(double a, const IsExpr auto& b) { return literal(b.type(), a) - b; }
Expr operator*(double a, const IsExpr auto& b) { return literal(b.type(), a) * b; }
Expr operator/(double a, const IsExpr auto& b) { return literal(b.type(), a) / b; }
Expr operator-(const IsExpr auto& x) { return apply(Op::kNeg, {x}); }
Expr operator&&(const IsExpr auto& a, const Expr& b) { return binary(Op::kBitAnd, a, b); }
Expr operator||(const IsExpr auto& a, const Expr& b) { return binary(Op::kBitOr, a, b); }
Expr operator!(const IsExpr auto& x) { return apply(Op::kBitNot, {x}); }
Expr min(const IsExpr auto& a, const Operand& b) { return binary(Op::kMin, a, b); }
Expr max(const IsExpr auto& a, const Operand& b) { return binary(Op::kMax, a, b); }
Expr less(const IsExpr auto& a, const Operand& b) { return binary(Op::kLess, a, b); }
Expr less_equal(const IsExpr auto& a, const Operand& b) { return binary(Op::kLessEqual, a, b); }
Expr greater(const IsExpr auto& a, const Operand& b) { return less(b.like(a), a); }
Expr greater_equal(const IsExpr auto& a, const Operand& b) { return less_equal(b.like(a), a); }
Expr equal(const IsExpr auto& a, const Operand& b) { return binary(Op::kEqual, a, b); }
// clang-format on

}  // namespace om2
