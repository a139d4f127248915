// Operators that tell a tensor's shape, or give its elements another.
#include <algorithm>
#include <utility>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

constexpr const char* kCheckShapes = "check the shapes of the inputs";

void lower_shape(OpContext& op) {
  const Shape& shape = op.input(0)->shape;
  const auto rank = static_cast<int64_t>(shape.size());
  const auto bound = [&](std::string_view name, int64_t otherwise) {
    const int64_t axis = op.integer(name, otherwise);
    return static_cast<size_t>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const size_t start = bound("start", 0);
  op.set_output(dims_tensor(op.builder(), part(shape, start, std::max(start, bound("end", rank)))));
}

void lower_size(OpContext& op) { op.set_output(scalar(op.builder(), product(op.input(0)->shape))); }

/// What Reshape is asked for on one axis.
struct Request {
  Dim extent;    // 1 where it is inferred.
  Dim inferred;  // A condition.
};

/// `copied` is what an entry of 0 stands for.
Request read_request(Builder& b, const Dim& entry, const Dim& copied) {
  if (entry == copied || (copied == 0 && b.assume(less_equal(0, entry))) ||
      b.assume(less(0, entry))) {
    return {entry, 0};
  }
  b.require(less_equal(-1, entry), message("the new shape holds ", entry), kCheckShapes);
  const Dim inferred = less(entry, 0);
  return {select(equal(entry, 0), copied, select(inferred, 1, max(entry, 0))), inferred};
}

void lower_reshape(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  if (!op.has("shape")) op.input(1);
  const std::vector<Dim> entries = attribute_or_dims(op, "shape", 1);
  if (entries.size() > kMaxRank)
    op.unsupported("the new shape has too many axes", "use at most 32");
  const bool zero_copies = !op.flag("allowzero");

  std::vector<Request> requests;
  Dim given = 1;
  Dim inferred_count;
  for (size_t axis = 0; axis < entries.size(); ++axis) {
    const Dim copied = zero_copies && axis < x->rank() ? x->shape[axis] : 0;
    requests.push_back(read_request(b, entries[axis], copied));
    given = given * requests.back().extent;
    inferred_count = inferred_count + requests.back().inferred;
  }
  b.require(less_equal(inferred_count, 1), message("the new shape ", entries, " holds -1 twice"),
            kCheckShapes);

  const Dim total = product(x->shape);
  const std::optional<Dim> quotient = given == 0 ? std::nullopt : exact_div(total, given);
  const Dim rest = quotient ? *quotient : floor_div(total, max(given, 1));
  Shape shape;
  for (const Request& request : requests)
    shape.push_back(select(request.inferred, rest, request.extent));
  op.set_output(reshape(b, x, shape));
}

void lower_flatten(OpContext& op) {
  Value* x = op.input(0);
  const int64_t asked = op.integer("axis", 1);
  const size_t axis = std::cmp_equal(asked, x->rank()) ? x->rank() : op.axis(asked, x->rank());
  op.set_output(
      reshape(op.builder(), x, {product(part(x->shape, 0, axis)), product(part(x->shape, axis))}));
}

void lower_squeeze(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  const std::vector<size_t> axes = op.axes(attribute_or_integers(op, "axes", 1), x->rank());
  const auto goes = [&](size_t axis) {
    const Dim is_one = equal(x->shape[axis], 1);
    if (axes.empty() && (is_one.uses() & kUsesLateSymbol) != 0) {
      b.require(negate(is_one), message("the data make ", x->shape, " lose a further axis"),
                "export the model with the axes to squeeze named");
      return false;
    }
    if (axes.empty()) return op.fixed(is_one, "which axes have one element") != 0;
    if (std::ranges::find(axes, axis) == axes.end()) return false;
    b.require(is_one,
              message("axis ", Dim(static_cast<int64_t>(axis)), " of ", x->shape, " is not 1"),
              kCheckShapes);
    return true;
  };
  std::vector<size_t> kept = first_axes(x->rank());
  std::erase_if(kept, goes);
  Shape shape;
  for (const size_t axis : kept) shape.push_back(x->shape[axis]);
  op.set_output(b.map(shape, [&](const Index& at) {
    Index from(x->rank());
    for (size_t i = 0; i < kept.size(); ++i) from[kept[i]] = at[i];
    return load(x, from);
  }));
}

void lower_unsqueeze(OpContext& op) {
  Value* x = op.input(0);
  const std::vector<int64_t> asked = attribute_or_integers(op, "axes", 1);
  std::vector<size_t> axes = op.axes(asked, x->rank() + asked.size());
  std::ranges::sort(axes);
  Shape shape = x->shape;
  for (const size_t axis : axes) shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), 1);
  op.set_output(reshape(op.builder(), x, shape));
}

void lower_transpose(OpContext& op) {
  Value* x = op.input(0);
  std::vector<size_t> order = op.axes(op.integers("perm", {}), x->rank());
  if (order.empty()) {
    order = first_axes(x->rank());
    std::ranges::reverse(order);
  }
  if (order.size() != x->rank()) op.invalid("attribute 'perm' does not list every axis");
  op.set_output(transpose(op.builder(), x, order));
}

/// The two ways to number the elements of a block among the channels.
struct Blocks {
  int64_t size;
  bool channel_first;

  explicit Blocks(const OpContext& op)
      : size(op.required<int64_t>("blocksize")),
        channel_first(choice(op, "mode", "DCR", {"DCR", "CRD"}) == "CRD") {
    op.require_rank(op.input(0), 4, 4);
    if (size < 1 || size > kMaxOpenExtent) op.invalid("attribute 'blocksize' is out of range");
  }
};

void lower_depth_to_space(OpContext& op) {
  Builder& b = op.builder();
  const auto [size, channel_first] = Blocks(op);
  const Shape& in = op.input(0)->shape;
  const Dim channels = floor_div(in[1], size * size);
  const Shape depth = channel_first ? Shape{channels, size, size} : Shape{size, size, channels};
  Value* split = reshape(b, op.input(0), join(join({in[0]}, depth), {in[2], in[3]}));
  Value* moved = channel_first ? transpose(b, split, {0, 1, 4, 2, 5, 3})
                               : transpose(b, split, {0, 3, 4, 1, 5, 2});
  op.set_output(reshape(b, moved, {in[0], channels, in[2] * size, in[3] * size}));
}

void lower_space_to_depth(OpContext& op) {
  Builder& b = op.builder();
  const auto [size, channel_first] = Blocks(op);
  const Shape& in = op.input(0)->shape;
  const Dim height = floor_div(in[2], size);
  const Dim width = floor_div(in[3], size);
  Value* split = reshape(b, op.input(0), {in[0], in[1], height, size, width, size});
  Value* moved = channel_first ? transpose(b, split, {0, 1, 3, 5, 2, 4})
                               : transpose(b, split, {0, 3, 5, 1, 2, 4});
  op.set_output(reshape(b, moved, {in[0], in[1] * size * size, height, width}));
}

constexpr OpDef kOperators[] = {
    {"DepthToSpace", lower_depth_to_space, 1, "blocksize mode"},
    {"Flatten", lower_flatten, 1, "axis"},
    {"Reshape", lower_reshape, 2, "allowzero shape"},
    {"Shape", lower_shape, 1, "end start"},
    {"Size", lower_size, 1},
    {"SpaceToDepth", lower_space_to_depth, 1, "blocksize mode"},
    {"Squeeze", lower_squeeze, 2, "axes"},
    {"Transpose", lower_transpose, 1, "perm"},
    {"Unsqueeze", lower_unsqueeze, 2, "axes"},
};

}  // namespace

std::span<const OpDef> reshapes_operators() { return kOperators; }

}  // namespace om2
