#include "compiler/graph/constant_math.h"

#include "base/element_tags.h"
#include "base/error.h"
#include "kernels/elements.h"
#include "kernels/math.h"

namespace om2 {
namespace {

namespace k = kernels;

template <class Tag>
Expr constant_of(ElementType type, typename Tag::Value value) {
  if constexpr (k::Float<typename Tag::Value>) {
    return Expr(ExprNode{.op = Op::kLiteral, .type = type, .number = value});
  } else {
    return Expr(ExprNode{.op = Op::kDim, .type = type, .dim = static_cast<int64_t>(value)});
  }
}

template <class T>
T value_of(const Expr& x) {
  return x.op() == Op::kLiteral ? static_cast<T>(x->number) : static_cast<T>(x->dim.constant());
}

/// What constants need of an element type.
struct Codec {
  Expr (*convert)(const Expr& x, ElementType type);
  Expr (*read)(ElementType type, const void* data, int64_t position);
  void (*write)(const Expr& x, void* data, int64_t position);
};

template <class Tag>
constexpr Codec kCodec = {[](const Expr& x, ElementType type) {
                            if (x.op() == Op::kLiteral)
                              return constant_of<Tag>(type, Tag::from(x->number));
                            return constant_of<Tag>(type, x.type() == ElementType::kU64
                                                              ? Tag::from(value_of<k::u64>(x))
                                                              : Tag::from(value_of<k::i64>(x)));
                          },
                          [](ElementType type, const void* data, int64_t position) {
                            return constant_of<Tag>(type, Tag::read(data, position));
                          },
                          [](const Expr& x, void* data, int64_t position) {
                            Tag::write(data, position, value_of<typename Tag::Value>(x));
                          }};

const Codec& codec_of(ElementType type) {
#define OM2_CODEC(Tag)      \
  case ElementType::k##Tag: \
    return kCodec<k::Tag>;
  switch (type) {
    OM2_NUMERIC_TYPES(OM2_CODEC)
    case ElementType::kString:
      break;
  }
#undef OM2_CODEC
  throw Error(Fault::kUnsupported, "it works on strings, which om2 does not support",
              "handle text outside the model");
}

template <class T>
T apply_to_integers(Op op, T a, T b) {
  // clang-format off
  switch (op) {
    case Op::kBitAnd: return k::bit_and(a, b);
    case Op::kBitOr: return k::bit_or(a, b);
    case Op::kBitXor: return k::bit_xor(a, b);
    case Op::kBitNot: return k::bit_not(a);
    case Op::kShiftLeft: return k::shift_left(a, b);
    case Op::kShiftRight: return k::shift_right(a, b);
    default: throw_internal("no such operation on integers");
  }
  // clang-format on
}

template <class T>
T apply_to_floats(Op op, T x) {
  // clang-format off
  switch (op) {
    case Op::kExp: return k::exp(x);
    case Op::kExpm1: return k::expm1(x);
    case Op::kLog: return k::log(x);
    case Op::kLog1p: return k::log1p(x);
    case Op::kTanh: return k::tanh(x);
    case Op::kErf: return k::erf(x);
    case Op::kSigmoid: return k::sigmoid(x);
    case Op::kGelu: return k::gelu(x);
    case Op::kSin: return k::sin(x);
    case Op::kCos: return k::cos(x);
    case Op::kTan: return k::tan(x);
    case Op::kAsin: return k::asin(x);
    case Op::kAcos: return k::acos(x);
    case Op::kAtan: return k::atan(x);
    case Op::kSinh: return k::sinh(x);
    case Op::kCosh: return k::cosh(x);
    case Op::kAsinh: return k::asinh(x);
    case Op::kAcosh: return k::acosh(x);
    case Op::kAtanh: return k::atanh(x);
    default: throw_internal("no such operation on floats");
  }
  // clang-format on
}

template <class T>
T apply_to_numbers(Op op, T a, T b) {
  // clang-format off
  switch (op) {
    case Op::kAdd: return k::add(a, b);
    case Op::kSub: return k::sub(a, b);
    case Op::kMul: return k::mul(a, b);
    case Op::kDiv: return k::div(a, b);
    case Op::kRem: return k::rem(a, b);
    case Op::kMin: return k::min(a, b);
    case Op::kMax: return k::max(a, b);
    case Op::kPow: return k::pow(a, b);
    case Op::kNeg: return k::neg(a);
    case Op::kAbs: return k::abs(a);
    case Op::kSign: return k::sign(a);
    case Op::kLess: return k::less(a, b);
    case Op::kLessEqual: return k::less_equal(a, b);
    case Op::kEqual: return k::equal(a, b);
    case Op::kIsNan: return k::is_nan(a);
    case Op::kFloor: return k::floor(a);
    case Op::kCeil: return k::ceil(a);
    case Op::kRound: return k::round(a);
    case Op::kTrunc: return k::trunc(a);
    case Op::kSqrt: return k::sqrt(a);
    default: break;
  }
  // clang-format on
  if constexpr (k::Float<T>) {
    return apply_to_floats(op, a);
  } else {
    return apply_to_integers(op, a, b);
  }
}

template <class Tag>
Expr apply_as(ElementType type, Op op, const std::vector<Expr>& args) {
  using T = typename Tag::Value;
  return constant_of<Tag>(
      type, apply_to_numbers<T>(op, value_of<T>(args.front()), value_of<T>(args.back())));
}

}  // namespace

Expr cast_constant(const Expr& x, ElementType type) { return codec_of(type).convert(x, type); }

Expr element_of(ElementType type, const void* data, int64_t position) {
  return codec_of(type).read(type, data, position);
}

void store_element(const Expr& constant, void* data, int64_t position) {
  codec_of(constant.type()).write(constant, data, position);
}

Expr bit_cast_constant(const Expr& x, ElementType type) {
  uint64_t bits = 0;
  store_element(x, &bits, 0);
  return element_of(type, &bits, 0);
}

Expr apply_to_constants(Op op, const std::vector<Expr>& args) {
  const ElementType type = args[0].type();
  const Expr wide = type == ElementType::kF32   ? apply_as<k::F32>(type, op, args)
                    : type == ElementType::kF64 ? apply_as<k::F64>(type, op, args)
                    : type == ElementType::kU64 ? apply_as<k::U64>(type, op, args)
                                                : apply_as<k::I64>(ElementType::kI64, op, args);
  return cast_constant(wide, is_comparison(op) ? ElementType::kBool : type);
}

}  // namespace om2
