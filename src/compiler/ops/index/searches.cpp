// Operators that find elements: the greatest, the distinct ones, or those that are not zero.
#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

constexpr ElementType kI64 = ElementType::kI64;

/// Where along an axis its kMax or kMin first or last occurs. The axis stays, with one element.
Value* position_of(Builder& b, Op extreme, Value* x, size_t axis, bool last) {
  const Dim& length = x->shape[axis];
  Value* best = reduce(b, extreme, x, {axis}, true);
  // Floats are reduced in vectors, and hold the positions of all but huge axes exactly.
  const bool in_floats = x->type == ElementType::kF32 && b.assume(less_equal(length, 1 << 24));
  const ElementType type = in_floats ? ElementType::kF32 : kI64;
  Value* found = b.reduce(
      last ? Op::kMax : Op::kMin, best->shape, {length}, [&](const Index& at, const Index& over) {
        const Expr element = load(x, with(at, axis, over[0]));
        const Expr hit = equal(element, load(best, at)) || !equal(element, element);
        return select(hit, as_type(over[0], type), as_type(last ? 0 : length - 1, type));
      });
  return cast(b, found, kI64);
}

template <Op kExtreme>
void lower_arg_extreme(OpContext& op) {
  Builder& b = op.builder();
  Value* x = widen(b, op.input(0));
  const size_t axis = op.axis(op.integer("axis", 0), x->rank());
  const Shape others = join(part(x->shape, 0, axis), part(x->shape, axis + 1));
  b.require(either(less(0, x->shape[axis]), equal(product(others), 0)),
            message("it searches an empty axis of ", x->shape), "check the shapes of the inputs");
  Value* found = position_of(b, kExtreme, x, axis, op.flag("select_last_index"));
  op.set_output(op.flag("keepdims", true) ? found : reshape(b, found, others));
}

void lower_hardmax(OpContext& op) {
  Builder& b = op.builder();
  along_softmax_axis(op, [&](Value* x, size_t axis) {
    Value* found = position_of(b, Op::kMax, widen(b, x), axis, false);
    return b.map(x->shape, [&](const Index& at) {
      return equal(load(found, with(at, axis, 0)), Expr(at[axis]));
    });
  });
}

void lower_top_k(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  const size_t axis = op.axis(op.integer("axis", -1), x->rank());
  const size_t last = x->rank() - 1;
  const Dim& length = x->shape[axis];
  const Dim asked = op.opset() < 10 ? op.required<int64_t>("k") : only_dim(op, 1);
  const Message cause = message("cannot take the top ", asked, " of ", length, " elements");
  const std::string remedy = "make k at least 0 and at most the length of the axis";
  b.require(less_equal(asked, length), cause, remedy);
  const Dim k = b.extent(asked, cause, remedy);

  Value* rows = move_axis(b, x, axis, last);
  Value* found = b.graph().new_value(kI64, with(rows->shape, last, k));
  b.call({.header = "library/ranking.h",
          .function = "top_k",
          .types = {x->type},
          .scalars = {product(part(rows->shape, 0, last)), length, k, op.flag("largest", true)}},
         {rows}, {found});
  Value* values = b.map(found->shape, [&](const Index& at) {
    return load_at(rows, with(as_exprs(at), last, load(found, at)));
  });
  op.set_output(0, move_axis(b, values, last, axis));
  op.set_output(1, move_axis(b, found, last, axis));
}

/// A count that a kernel wrote, which is no more than `most`.
Dim count_in(Builder& b, Value* count, const Dim& most) {
  return most == 0 ? 0 : b.dims_of(count, {0, most.bounds().max}).front();
}

/// Where the elements that are not zero are, counted in row-major order.
Value* nonzero_positions(Builder& b, Value* x) {
  const Dim length = product(x->shape);
  Value* count = b.graph().new_value(kI64, {});
  Value* positions = b.graph().new_value(kI64, {length});
  b.call({.header = "library/running.h",
          .function = "nonzero_positions",
          .types = {x->type},
          .scalars = {length}},
         {x}, {count, positions});
  return slice(b, positions, 0, 0, count_in(b, count, length));
}

void lower_nonzero(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  Value* positions = nonzero_positions(b, x);
  const Dim& count = positions->shape[0];
  const std::vector<Dim> strides = dense_strides(x->shape);
  std::vector<Value*> coordinates = {filled(b, {0, count}, Dim(0))};
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    coordinates.push_back(b.map({1, count}, [&](const Index& at) {
      const Expr steps = load(positions, {at[1]}) / Expr(strides[axis]);
      return axis == 0 ? steps : apply(Op::kRem, {steps, x->shape[axis]});
    }));
  }
  op.set_output(b.concat(coordinates, 0));
}

/// The input and its attribute `axis`, or without that the input as a vector.
std::pair<Value*, size_t> axis_or_flattened(const OpContext& op) {
  Value* x = op.input(0);
  if (op.has("axis")) return {x, op.axis(op.integer("axis", 0), x->rank())};
  return {reshape(op.builder(), x, {product(x->shape)}), 0};
}

Value* take(Builder& b, Value* x, size_t axis, Value* positions) {
  b.require(either(less(0, x->shape[axis]), equal(positions->shape[0], 0)),
            message("it selects from an empty axis"), "check the shapes of the inputs");
  return b.map(with(x->shape, axis, positions->shape[0]), [&](const Index& at) {
    const Expr position = checked_index(load(positions, {at[axis]}), x->shape[axis]);
    return load_at(x, with(as_exprs(at), axis, position));
  });
}

void lower_compress(OpContext& op) {
  Builder& b = op.builder();
  op.require_rank(op.input(1), 1, 1);
  const auto [x, axis] = axis_or_flattened(op);
  op.set_output(take(b, x, axis, nonzero_positions(b, op.input(1))));
}

void lower_unique(OpContext& op) {
  Builder& b = op.builder();
  const auto [x, axis] = axis_or_flattened(op);
  Value* rows = move_axis(b, x, axis, 0);
  const Dim& length = rows->shape[0];
  Value* count = b.graph().new_value(kI64, {});
  Value* firsts = b.graph().new_value(kI64, {length});
  Value* groups = b.graph().new_value(kI64, {length});
  Value* sizes = b.graph().new_value(kI64, {length});
  b.call({.header = "library/ranking.h",
          .function = "unique_rows",
          .types = {x->type},
          .scalars = {length, product(part(rows->shape, 1)), op.flag("sorted", true)}},
         {rows}, {count, firsts, groups, sizes});
  const Dim distinct = count_in(b, count, length);
  firsts = slice(b, firsts, 0, 0, distinct);
  op.set_output(0, take(b, x, axis, firsts));
  op.set_output(1, firsts);
  op.set_output(2, groups);
  op.set_output(3, slice(b, sizes, 0, 0, distinct));
}

constexpr OpDef kOperators[] = {
    {"ArgMax", lower_arg_extreme<Op::kMax>, 1, "axis keepdims select_last_index"},
    {"ArgMin", lower_arg_extreme<Op::kMin>, 1, "axis keepdims select_last_index"},
    {"Compress", lower_compress, 2, "axis"},
    {"Hardmax", lower_hardmax, 1, "axis"},
    {"NonZero", lower_nonzero, 1},
    {"TopK", lower_top_k, 2, "axis k largest sorted"},
    {"Unique", lower_unique, 1, "axis sorted"},
};

}  // namespace

std::span<const OpDef> searches_operators() { return kOperators; }

}  // namespace om2
