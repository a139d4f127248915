#include "compiler/ops/sequence.h"

#include <algorithm>

#include "compiler/lower/tensor.h"
#include "compiler/ops/control.h"

namespace om2 {
namespace {

/// A split into more pieces than this is packed, so that the compiled model stays small.
constexpr int64_t kMostListedPieces = 256;

constexpr Bounds kExtent = {0, kMaxOpenExtent};

/// A position before `end`, counted from the start.
Dim checked_position(Builder& b, const Dim& position, const Dim& length, const Dim& end) {
  b.require(both(less_equal(-length, position), less(position, end)),
            message("position ", position, " is outside a sequence of ", length, " tensors"),
            "check the position");
  return max(select(less(position, 0), position + length, position), 0);
}

/// The list, if it can be worked on at compile time.
const TensorList* list_at(const Datum& sequence, const Dim& position) {
  return position.is_constant() ? std::get_if<TensorList>(&sequence.content) : nullptr;
}

PackedSequence packed(Builder& b, const Datum& sequence) {
  const Form form = form_of(sequence);
  b.require(form.extents ? 1 : 0, message("the sequence is empty"), "put a tensor in it first");
  return pack(b, sequence, form);
}

Expr extent_of(const PackedSequence& sequence, const Dim& position, size_t axis) {
  const std::optional<Dim>& shared = sequence.extents[axis];
  return shared ? Expr(*shared) : load(sequence.shapes, {position, static_cast<int64_t>(axis)});
}

Shape shape_at(Builder& b, const PackedSequence& sequence, const Dim& position) {
  std::vector<Expr> extents;
  extents.reserve(sequence.extents.size());
  for (size_t axis = 0; axis < sequence.extents.size(); ++axis) {
    extents.push_back(extent_of(sequence, position, axis));
  }
  return b.dims_of(b.from_elements(ElementType::kI64, {std::ssize(extents)}, extents), kExtent);
}

/// The sum of `term` over the first `count` elements.
Dim sum_over(Builder& b, const Dim& count, const std::function<Expr(const Dim& position)>& term) {
  const Expr any = term(Dim::index(0, count));
  if (const std::optional<Dim> same = any.as_dim()) return count * *same;
  Value* sum = b.reduce(Op::kAdd, {}, {count},
                        [&](const Index&, const Index& over) { return term(over[0]); });
  return b.dims_of(sum, {0, INT64_MAX})[0];
}

Dim offset_of(Builder& b, const PackedSequence& sequence, const Dim& position) {
  if (position == sequence.shapes->shape[0]) return sequence.data->shape[0];
  return sum_over(b, position, [&](const Dim& earlier) {
    Expr size = Dim(1);
    for (size_t axis = 0; axis < sequence.extents.size(); ++axis) {
      size = size * extent_of(sequence, earlier, axis);
    }
    return size;
  });
}

/// `x` with rows [begin, end) replaced by those of `middle`, if any.
Value* replace_rows(Builder& b, Value* x, const Dim& begin, const Dim& end, Value* middle) {
  std::vector<Value*> parts = {slice(b, x, 0, 0, begin), middle,
                               slice(b, x, 0, end, max(x->shape[0] - end, 0))};
  std::erase(parts, nullptr);
  return b.concat(parts, 0);
}

Value* view_of(Builder& b, Value* data, const Dim& offset, const Shape& shape) {
  return b.map(
      shape, [&](const Index& at) { return load(data, {offset + dot(at, dense_strides(shape))}); });
}

Shape with_axis(const Shape& shape, size_t axis, const Dim& extent) {
  return join(join(part(shape, 0, axis), {extent}), part(shape, axis));
}

/// The first element's shape, which the others must have too, but for `free_axis`.
Shape shape_of_all(Builder& b, const PackedSequence& sequence, std::optional<size_t> free_axis) {
  const Dim& length = sequence.shapes->shape[0];
  b.require(less(0, length), message("the sequence is empty"), "put a tensor in it first");
  Shape shape = shape_at(b, sequence, 0);
  const Dim misfits = sum_over(b, length, [&](const Dim& position) {
    Expr fits = truth(1);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis != free_axis)
        fits = fits && equal(extent_of(sequence, position, axis), Expr(shape[axis]));
    }
    return cast(!fits, ElementType::kI64);
  });
  b.require(equal(misfits, 0),
            message("the shapes of ", misfits, " tensors do not fit the first one's, ", shape),
            "make the axes that are not joined agree");
  return shape;
}

Value* concat_packed(Builder& b, const PackedSequence& sequence, size_t axis, bool new_axis) {
  const Dim& length = sequence.shapes->shape[0];
  Shape shape = shape_of_all(b, sequence, new_axis ? std::nullopt : std::optional(axis));
  if (new_axis || sequence.extents[axis]) {
    Value* stack = move_axis(b, view_of(b, sequence.data, 0, join({length}, shape)), 0, axis);
    if (new_axis) return stack;
    shape[axis] = shape[axis] * length;
    return reshape(b, stack, shape);
  }
  shape[axis] = sum_over(b, length, [&](const Dim& i) { return extent_of(sequence, i, axis); });
  if (product(part(shape, 0, axis)) == 1) return view_of(b, sequence.data, 0, shape);

  PackedSequence checked = sequence;
  checked.extents = {shape.begin(), shape.end()};
  checked.extents[axis].reset();
  shape[axis] = 0;
  const auto append = [&](const Dim& pass, const std::vector<Datum>& joined) {
    return LoopResults{{{b.concat({joined[0].tensor(), sequence_at(b, {checked}, pass)}, axis)}}};
  };
  Value* nothing = filled(b, shape, literal(sequence.data->type, 0));
  return repeat(b, length, 1, {{nothing}}, append).carried[0].tensor();
}

PackedSequence split_packed(Builder& b, Value* x, size_t axis, const Dim& size, bool keep_axis) {
  const Dim& extent = x->shape[axis];
  const Dim whole = floor_div(extent, size);
  const Dim rest = max(floor_mod(extent, size), 0);
  Shape piece = x->shape;
  piece[axis] = size;
  Value* pieces = b.map(join({whole}, piece), [&](const Index& at) {
    Index index = part(at, 1);
    index[axis] = index[axis] + at[0] * size;
    return load(x, index);
  });
  const auto flat = [&](Value* tensor) { return reshape(b, tensor, {product(tensor->shape)}); };
  Value* data = b.concat({flat(pieces), flat(slice(b, x, axis, whole * size, rest))}, 0);

  if (!keep_axis) piece.erase(piece.begin() + static_cast<ptrdiff_t>(axis));
  SharedExtents extents(piece.begin(), piece.end());
  if (rest != 0) extents[axis].reset();
  Value* shapes = b.map({ceil_div(extent, size), std::ssize(piece)}, [&](const Index& at) {
    Dim own;
    for (size_t other = 0; other < piece.size(); ++other) {
      own = select(equal(at[1], static_cast<int64_t>(other)),
                   extents[other].value_or(min(size, extent - at[0] * size)), own);
    }
    return Expr(own);
  });
  return {data, shapes, extents};
}

}  // namespace

Dim length_of(const Datum& sequence) {
  const auto* list = std::get_if<TensorList>(&sequence.content);
  return list != nullptr ? Dim(std::ssize(list->elements))
                         : std::get<PackedSequence>(sequence.content).shapes->shape[0];
}

Value* sequence_at(Builder& b, const Datum& sequence, const Dim& position) {
  const Dim at = checked_position(b, position, length_of(sequence), length_of(sequence));
  if (const TensorList* list = list_at(sequence, at)) return list->elements[at.constant()];
  const PackedSequence from = packed(b, sequence);
  const Dim offset = offset_of(b, from, at);
  return view_of(b, from.data, offset, shape_at(b, from, at));
}

Datum sequence_insert(Builder& b, const Datum& sequence, const Dim& position, Value* element) {
  const Dim length = length_of(sequence);
  const Dim at = length == 0 ? Dim(0) : position;
  checked_position(b, position, length, length + 1);
  if (const TensorList* list = list_at(sequence, at)) {
    b.require(
        length == 0 || list->type == element->type ? 1 : 0,
        message("a sequence of ", name_of(list->type), " is given a ", name_of(element->type)),
        "cast the tensor");
    std::vector<Value*> elements = list->elements;
    elements.insert((at.constant() < 0 ? elements.end() : elements.begin()) + at.constant(),
                    element);
    return {TensorList{element->type, elements}};
  }
  const Datum alone{TensorList{element->type, {element}}};
  const Form form = sequence_form(form_of(sequence), form_of(alone));
  const PackedSequence old = pack(b, sequence, form);
  const PackedSequence added = pack(b, alone, form);
  const Dim row = checked_position(b, position, length, length + 1);
  const Dim offset = offset_of(b, old, row);
  return {PackedSequence{replace_rows(b, old.data, offset, offset, added.data),
                         replace_rows(b, old.shapes, row, row, added.shapes), old.extents}};
}

Datum sequence_erase(Builder& b, const Datum& sequence, const Dim& position) {
  const Dim at = checked_position(b, position, length_of(sequence), length_of(sequence));
  if (const TensorList* list = list_at(sequence, at)) {
    TensorList rest = *list;
    rest.elements.erase(rest.elements.begin() + at.constant());
    return {rest};
  }
  const PackedSequence old = packed(b, sequence);
  const Dim offset = offset_of(b, old, at);
  const Dim end = offset + product(shape_at(b, old, at));
  Value* data = replace_rows(b, old.data, offset, end, nullptr);
  return {PackedSequence{data, replace_rows(b, old.shapes, at, at + 1, nullptr), old.extents}};
}

Value* sequence_concat(Builder& b, const Datum& sequence, size_t axis, bool new_axis) {
  const auto* list = std::get_if<TensorList>(&sequence.content);
  if (list == nullptr) return concat_packed(b, packed(b, sequence), axis, new_axis);
  std::vector<Value*> parts = list->elements;
  if (new_axis) {
    for (Value*& piece : parts) piece = reshape(b, piece, with_axis(piece->shape, axis, 1));
  }
  return b.concat(parts, axis);
}

Datum sequence_split(Builder& b, Value* x, size_t axis, const Dim& size, bool keep_axis) {
  const Dim count = ceil_div(x->shape[axis], size);
  if (!count.is_constant() || count.constant() > kMostListedPieces) {
    return {split_packed(b, x, axis, size, keep_axis)};
  }
  TensorList list{x->type, {}};
  for (int64_t piece = 0; piece < count.constant(); ++piece) {
    const Dim start = piece * size;
    list.elements.push_back(keep_axis ? slice(b, x, axis, start, min(size, x->shape[axis] - start))
                                      : element_along(b, x, axis, start));
  }
  return {list};
}

}  // namespace om2
