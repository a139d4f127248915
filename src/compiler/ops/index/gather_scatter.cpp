// Operators that read or write at positions that a tensor gives.
#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

constexpr const char* kCheckIndices = "check the indices and the shapes of the inputs";

/// What checked_index needs.
void require_not_empty(Builder& b, const Dim& extent, const Shape& lookups) {
  b.require(either(less(0, extent), equal(product(lookups), 0)),
            message("it is given indices into an empty axis"), kCheckIndices);
}

/// Indices that are start + dot(position, steps), and so make a view.
std::optional<Strided> evenly_spaced(const OpContext& op, size_t input) {
  const Shape& shape = op.input(input)->shape;
  const std::optional<std::vector<int64_t>> extents = fixed_extents(shape);
  const auto numbers = extents ? op.known_numbers(input) : std::nullopt;
  if (!numbers || numbers->empty()) return std::nullopt;
  const double start = numbers->front();
  for (const double number : *numbers) {
    if ((number < 0) != (start < 0) || number < -kMaxOpenExtent || number > kMaxOpenExtent) {
      return std::nullopt;
    }
  }
  Strided pattern{static_cast<int64_t>(start), Shape(shape.size())};
  size_t block = 1;  // The indices before this one are known to be evenly spaced.
  for (size_t axis = shape.size(); axis-- > 0;) {
    const size_t end = block * static_cast<size_t>((*extents)[axis]);
    const double step = end > block ? (*numbers)[block] - start : 0;
    for (size_t i = block; i < end; ++i) {
      if ((*numbers)[i] - (*numbers)[i - block] != step) return std::nullopt;
    }
    pattern.strides[axis] = static_cast<int64_t>(step);
    block = end;
  }
  return pattern;
}

/// The positions that Gather reads on an axis, checked, if they do not depend on data.
std::optional<Strided> regular_positions(const OpContext& op, const Dim& extent) {
  Builder& b = op.builder();
  Value* indices = op.input(1);
  std::optional<Strided> pattern = evenly_spaced(op, 1);
  if (!pattern && indices->elements && indices->elements->size() == 1) {
    const std::optional<Dim> index = indices->elements->front().as_dim();
    if (index) pattern = Strided{*index, Shape(indices->rank())};
  }
  if (!pattern) return std::nullopt;

  Dim lowest = pattern->offset;
  Dim highest = pattern->offset;
  for (size_t axis = 0; axis < indices->rank(); ++axis) {
    const Dim distance = pattern->strides[axis] * (indices->shape[axis] - 1);
    lowest = lowest + min(distance, 0);
    highest = highest + max(distance, 0);
  }
  const auto outside = [&](const Dim& index) {
    return message("index ", index, " is outside an axis of ", extent);
  };
  b.require(less_equal(-extent, lowest), outside(lowest), kCheckIndices);
  b.require(less(highest, extent), outside(highest), kCheckIndices);
  if (!assume_if_usual(b, less_equal(0, lowest))) {
    pattern->offset = pattern->offset + select(less(lowest, 0), extent, 0);
  }
  return pattern;
}

void lower_gather(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  Value* indices = op.input(1);
  require_integer(indices);
  const size_t axis = op.axis(op.integer("axis", 0), x->rank());
  const size_t end = axis + indices->rank();
  const Shape shape = join(join(part(x->shape, 0, axis), indices->shape), part(x->shape, axis + 1));
  const std::optional<Strided> regular = regular_positions(op, x->shape[axis]);
  if (!regular) require_not_empty(b, x->shape[axis], indices->shape);
  op.set_output(b.map(shape, [&](const Index& at) {
    const Index lookup = part(at, axis, end);
    const Expr position = regular ? Expr(regular->offset + dot(lookup, regular->strides))
                                  : checked_index(load(indices, lookup), x->shape[axis]);
    const Index around = join(join(part(at, 0, axis), {0}), part(at, end));
    return load_at(x, with(as_exprs(around), axis, position));
  }));
}

/// The elements of a node's data that its indices pick, arranged as a tensor of `shape`.
struct Selection {
  Shape shape;
  std::function<std::vector<Expr>(const Index&)> position;
};

/// Each index replaces one coordinate of its own position.
Selection select_elements(const OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  Value* indices = op.input(1);
  require_integer(indices);
  op.require_rank(indices, x->rank(), x->rank());
  const size_t axis = op.axis(op.integer("axis", 0), x->rank());
  require_not_empty(b, x->shape[axis], indices->shape);
  for (size_t other = 0; other < x->rank(); ++other) {
    if (other == axis) continue;
    b.require(less_equal(indices->shape[other], x->shape[other]),
              message("indices of shape ", indices->shape, " do not fit in ", x->shape),
              kCheckIndices);
  }
  return {indices->shape, [=](const Index& at) {
            return with(as_exprs(at), axis, checked_index(load(indices, at), x->shape[axis]));
          }};
}

/// The last axis of the indices holds the coordinates of a slice, which follow the batch axes.
Selection select_slices(const OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  Value* indices = op.input(1);
  require_integer(indices);
  op.require_rank(indices, 1, kMaxRank);
  const size_t lookup_rank = indices->rank() - 1;
  const auto batch = static_cast<size_t>(op.integer("batch_dims", 0));
  const auto depth = static_cast<size_t>(op.fixed(indices->shape.back(), "the length of an index"));
  if (batch > lookup_rank || batch + depth > x->rank()) {
    op.invalid("its indices and batch axes are more than the data has axes");
  }
  require_same_shape(b, part(x->shape, 0, batch), part(indices->shape, 0, batch), "the batch axes");
  for (const Dim& extent : part(x->shape, batch, batch + depth)) {
    require_not_empty(b, extent, indices->shape);
  }
  return {join(part(indices->shape, 0, lookup_rank), part(x->shape, batch + depth)),
          [=](const Index& at) {
            std::vector<Expr> position = as_exprs(part(at, 0, batch));
            for (size_t i = 0; i < depth; ++i) {
              const Index lookup = join(part(at, 0, lookup_rank), {static_cast<int64_t>(i)});
              position.push_back(checked_index(load(indices, lookup), x->shape[batch + i]));
            }
            for (const Dim& within : part(at, lookup_rank)) position.emplace_back(within);
            return position;
          }};
}

template <Selection (*kSelect)(const OpContext&)>
void lower_gather_selection(OpContext& op) {
  const Selection picked = kSelect(op);
  op.set_output(op.builder().map(
      picked.shape, [&](const Index& at) { return load_at(op.input(0), picked.position(at)); }));
}

Value* scatter_with(Builder& b, Op combine, Value* x, const Selection& picked,
                    const Builder::Element& update) {
  return b.scatter(x, picked.shape, picked.position, [&](const Index& at, const Expr& old) {
    return apply(combine, {old, update(at)});
  });
}

/// Integers are divided before they are summed, so that nothing overflows, and round down.
Value* scatter_mean(Builder& b, Value* x, const Selection& picked, Value* updates) {
  const ElementType type = is_float(x->type)    ? ElementType::kF64
                           : is_signed(x->type) ? ElementType::kI64
                                                : ElementType::kU64;
  const Expr one = literal(type, 1);
  Value* counts = scatter_with(b, Op::kAdd, filled(b, x->shape, one), picked,
                               [&](const Index&) { return literal(type, 1); });
  const auto sum_of = [&](const std::function<Expr(const Expr&, const Expr&)>& share) {
    Value* own = b.map(x->shape, [&](const Index& at) {
      return share(cast(load(x, at), type), load(counts, at));
    });
    return scatter_with(b, Op::kAdd, own, picked, [&](const Index& at) {
      return share(cast(load(updates, at), type), load_at(counts, picked.position(at)));
    });
  };
  Value* quotients = sum_of([](const Expr& term, const Expr& count) { return term / count; });
  if (is_float(type)) return cast(b, quotients, x->type);
  Value* remainders = sum_of([](const Expr& term, const Expr& count) {
    return apply(Op::kRem, {term, count});
  });
  return b.map(x->shape, [&](const Index& at) {
    const Expr rest = load(remainders, at);
    const Expr count = load(counts, at);
    const Expr lowered = select(less(rest, 0), rest - count + 1, rest);
    return cast(load(quotients, at) + lowered / count, x->type);
  });
}

Op scatter_operation(std::string_view reduction, ElementType type) {
  if (reduction == "add") return type == ElementType::kBool ? Op::kMax : Op::kAdd;
  if (reduction == "mul") return type == ElementType::kBool ? Op::kMin : Op::kMul;
  return reduction == "max" ? Op::kMax : Op::kMin;
}

template <Selection (*kSelect)(const OpContext&)>
void lower_scatter_selection(OpContext& op) {
  Builder& b = op.builder();
  const Selection picked = kSelect(op);
  Value* x = op.input(0);
  Value* updates = op.input(2);
  require_same_type(x, updates);
  require_same_shape(b, picked.shape, updates->shape, "what the indices pick and the updates");
  const std::string reduction =
      choice(op, "reduction", "none", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "none") {
    op.set_output(b.scatter(x, picked.shape, picked.position,
                            [&](const Index& at, const Expr&) { return load(updates, at); }));
  } else if (reduction == "mean") {
    op.set_output(scatter_mean(b, x, picked, updates));
  } else {
    op.set_output(scatter_with(b, scatter_operation(reduction, x->type), x, picked,
                               [&](const Index& at) { return load(updates, at); }));
  }
}

/// The entry for each member of a batch, from a vector of integers.
Value* one_for_each(Builder& b, Value* entries, const Dim& batch) {
  require_integer(entries);
  require_same_shape(b, entries->shape, {batch}, "the shape of its integers and the batch");
  return cast(b, entries, ElementType::kI64);
}

void lower_tensor_scatter(OpContext& op) {
  Builder& b = op.builder();
  Value* cache = op.input(0);
  Value* update = op.input(1);
  require_same_type(cache, update);
  op.require_rank(update, cache->rank(), cache->rank());
  const size_t axis = op.axis(op.integer("axis", -2), cache->rank());
  if (axis == 0) op.invalid("attribute 'axis' is the batch axis");
  const Dim& capacity = cache->shape[axis];
  const Dim& length = update->shape[axis];
  require_same_shape(b, with(cache->shape, axis, length), update->shape,
                     "the cache and the update");
  b.require(less_equal(length, capacity),
            message("an update of ", length, " does not fit in a cache of ", capacity),
            kCheckIndices);
  Value* starts = op.has_input(2) ? one_for_each(b, op.input(2), cache->shape[0]) : nullptr;
  const bool circular = choice(op, "mode", "linear", {"linear", "circular"}) == "circular";

  const auto position = [&](const Index& at) {
    if (starts == nullptr) return Expr(at[axis]);
    const auto wrap = [&](const Expr& index) { return apply(Op::kRem, {index, capacity}); };
    const Expr start = load(starts, {at[0]});
    if (circular) return wrap(wrap(start) + Expr(capacity + at[axis]));
    const Expr fits = greater_equal(start, 0) && less_equal(start, Expr(capacity - length));
    return check(fits, start, Failure::kIndexOutOfRange) + Expr(at[axis]);
  };
  op.set_output(b.scatter(
      cache, update->shape, [&](const Index& at) { return with(as_exprs(at), axis, position(at)); },
      [&](const Index& at, const Expr& /*old*/) { return load(update, at); }));
}

void lower_reverse_sequence(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  const std::vector<size_t> axes =
      op.axes({op.integer("batch_axis", 1), op.integer("time_axis", 0)}, x->rank());
  const size_t batch = axes[0];
  const size_t time = axes[1];
  Value* lengths = one_for_each(b, op.input(1), x->shape[batch]);
  op.set_output(b.map(x->shape, [&](const Index& at) {
    const Expr given = load(lengths, {at[batch]});
    const Expr length = check(greater_equal(given, 0) && less_equal(given, Expr(x->shape[time])),
                              given, Failure::kIndexOutOfRange);
    const Expr step = at[time];
    return load_at(x,
                   with(as_exprs(at), time, select(less(step, length), length - 1 - step, step)));
  }));
}

constexpr OpDef kOperators[] = {
    {"Gather", lower_gather, 2, "axis"},
    {"GatherElements", lower_gather_selection<select_elements>, 2, "axis"},
    {"GatherND", lower_gather_selection<select_slices>, 2, "batch_dims"},
    {"ReverseSequence", lower_reverse_sequence, 2, "batch_axis time_axis"},
    {"Scatter", lower_scatter_selection<select_elements>, 3, "axis"},
    {"ScatterElements", lower_scatter_selection<select_elements>, 3, "axis reduction"},
    {"ScatterND", lower_scatter_selection<select_slices>, 3, "reduction"},
    {"TensorScatter", lower_tensor_scatter, 3, "axis mode"},
};

}  // namespace

std::span<const OpDef> gather_scatter_operators() { return kOperators; }

}  // namespace om2
