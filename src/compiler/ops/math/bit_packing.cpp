// Pack and Unpack: small codes in groups, and the groups end to end in words.
#include <bit>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

constexpr ElementType kU64 = ElementType::kU64;

/// Codes are the digits of a group, the least significant first.
struct Grouping {
  int64_t radix = 0;
  int64_t size = 1;
  int64_t bits = 0;
  Value* place_values = nullptr;
};

Grouping read_grouping(const OpContext& op) {
  if (op.has("bits") == op.has("radix") || op.has("radix") != op.has("group_size")) {
    op.invalid("it needs either 'bits', or both 'radix' and 'group_size'");
  }
  const int64_t code_bits = op.integer("bits", 1);
  if (code_bits < 1 || code_bits > 8) op.invalid("attribute 'bits' is not from 1 to 8");
  Grouping group{op.integer("radix", int64_t{1} << code_bits), op.integer("group_size", 1)};
  if (group.radix < 2 || group.radix > 256 || group.size < 1) {
    op.invalid("attribute 'radix' or 'group_size' is out of range");
  }
  std::vector<Expr> place_values;
  int64_t power = 1;
  for (int64_t digit = 0; digit < group.size; ++digit, power *= group.radix) {
    if (power > INT64_MAX / group.radix) op.invalid("a group does not fit in an int64");
    place_values.push_back(integer(kU64, power));
  }
  group.bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(power - 1)));
  group.place_values = op.builder().from_elements(kU64, {group.size}, place_values);
  return group;
}

/// The element at a position on an axis, and zero past its end.
Expr element_or_zero(Value* x, const Index& at, size_t axis, const Dim& position) {
  const Dim inside = less(position, x->shape[axis]);
  if (inside == 0) return integer(kU64, 0);
  return branch(truth(inside), cast(load(x, with(at, axis, position)), kU64), integer(kU64, 0));
}

/// Takes an axis as a stream of fields of `from` bits, and cuts it into `count` of `to` bits.
Value* recut(Builder& b, Value* x, size_t axis, int64_t from, int64_t to, const Dim& count) {
  const Dim overlapping = ceil_div(to - 1, from) + 1;
  return b.reduce(
      Op::kAdd, with(x->shape, axis, count), {overlapping},
      [&](const Index& at, const Index& over) {
        const Dim source = floor_div(at[axis] * to, from) + over[0];
        const Dim lead = source * from - at[axis] * to;
        const Expr field = element_or_zero(x, at, axis, source);
        const Expr raised = apply(Op::kShiftLeft, {field, as_type(max(lead, 0), kU64)});
        const Expr placed = apply(Op::kShiftRight, {raised, as_type(max(-lead, 0), kU64)});
        return apply(Op::kBitAnd, {placed, integer(kU64, INT64_MAX >> (63 - to))});
      });
}

int64_t word_bits(ElementType type) {
  if (type != ElementType::kU8 && type != ElementType::kU32) {
    OpContext::invalid("its words are neither uint8 nor uint32");
  }
  return bits_of(type);
}

void lower_pack(OpContext& op) {
  Builder& b = op.builder();
  Value* codes = op.input(0);
  const size_t axis = op.axis(op.integer("axis", -1), codes->rank());
  const Grouping group = read_grouping(op);
  const ElementType type = op.element_type("output_type", ElementType::kU8);
  const Dim group_count = ceil_div(codes->shape[axis], group.size);
  Value* groups =
      b.reduce(Op::kAdd, with(codes->shape, axis, group_count), {group.size},
               [&](const Index& at, const Index& over) {
                 return element_or_zero(codes, at, axis, at[axis] * group.size + over[0]) *
                        load(group.place_values, over);
               });
  const Dim word_count = ceil_div(group_count * group.bits, word_bits(type));
  op.set_output(cast(b, recut(b, groups, axis, group.bits, word_bits(type), word_count), type));
}

void lower_unpack(OpContext& op) {
  Builder& b = op.builder();
  Value* words = op.input(0);
  const size_t axis = op.axis(op.integer("axis", -1), words->rank());
  const Grouping group = read_grouping(op);
  const Dim count = as_extents(b, {only_dim(op, 1)}).front();
  const Dim group_count = ceil_div(count, group.size);
  b.require(equal(words->shape[axis], ceil_div(group_count * group.bits, word_bits(words->type))),
            message(count, " codes do not pack into ", words->shape[axis], " words"),
            "give the count that was packed");
  Value* groups = recut(b, words, axis, word_bits(words->type), group.bits, group_count);
  op.set_output(b.map(with(words->shape, axis, count), [&](const Index& at) {
    const Expr digits = load(groups, with(at, axis, floor_div(at[axis], group.size))) /
                        load(group.place_values, {floor_mod(at[axis], group.size)});
    return cast(apply(Op::kRem, {digits, integer(kU64, group.radix)}), ElementType::kU8);
  }));
}

constexpr OpDef kOperators[] = {
    {"Pack", lower_pack, 1, "axis bits group_size output_type radix"},
    {"Unpack", lower_unpack, 2, "axis bits group_size radix"},
};

}  // namespace

std::span<const OpDef> bit_packing_operators() { return kOperators; }

}  // namespace om2
