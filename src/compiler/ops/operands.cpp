#include "compiler/ops/operands.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "compiler/lower/tensor.h"

namespace om2 {

void require_integer(const Value* value) {
  if (!is_integer(value->type)) {
    OpContext::invalid(fmt::format("an input is {} but must hold integers", name_of(value->type)));
  }
}

void require_same_type(const Value* first, const Value* second) {
  if (first->type != second->type) {
    OpContext::invalid(fmt::format("its inputs are {} and {} but must have one type",
                                   name_of(first->type), name_of(second->type)));
  }
}

void require_same_shape(Builder& b, const Shape& first, const Shape& second,
                        std::string_view what) {
  const Message cause = message(what, " do not agree: ", first, " and ", second);
  if (first.size() != second.size()) OpContext::invalid(to_string(cause));
  for (size_t axis = 0; axis < first.size(); ++axis) {
    b.require_equal(first[axis], second[axis], cause, "check the shapes of the inputs");
  }
}

std::string choice(const OpContext& op, std::string_view name, std::string_view otherwise,
                   std::initializer_list<std::string_view> allowed) {
  std::string chosen = op.text(name, otherwise);
  if (std::ranges::find(allowed, chosen) != allowed.end()) return chosen;
  std::string remedy = "use one of:";
  for (const std::string_view option : allowed) remedy += fmt::format(" '{}'", option);
  OpContext::invalid(fmt::format("attribute '{}' is '{}'", name, chosen), remedy);
}

std::vector<int64_t> attribute_or_integers(const OpContext& op, std::string_view name,
                                           size_t input) {
  return op.has_input(input) ? op.integers(input) : op.integers(name, {});
}

std::vector<Dim> attribute_or_dims(const OpContext& op, std::string_view name, size_t input) {
  return op.has_input(input) ? op.dims(input) : to_shape(op.integers(name, {}));
}

Dim only_dim(Builder& b, Value* x) { return b.dims_of(scalar(b, only_element(b, x)))[0]; }

Dim only_dim(const OpContext& op, size_t input) { return only_dim(op.builder(), op.input(input)); }

int64_t only_integer(const OpContext& op, size_t input) {
  const std::vector<int64_t> elements = op.integers(input);
  if (elements.size() != 1) {
    OpContext::invalid(fmt::format("input {} has {} elements, not one", input, elements.size()));
  }
  return elements.front();
}

Shape as_extents(Builder& b, const std::vector<Dim>& dims) {
  Shape shape;
  for (const Dim& dim : dims) {
    shape.push_back(
        b.extent(dim, message(dims, " holds a negative size"), "check the inputs that give it"));
  }
  return shape;
}

void along_softmax_axis(const OpContext& op,
                        const std::function<Value*(Value*, size_t)>& function) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  op.require_float(x);
  const size_t axis = op.axis(op.integer("axis", op.opset() < 13 ? 1 : -1), x->rank());
  Value* rows = x;
  if (op.opset() < 13) {
    rows = reshape(b, x, join(part(x->shape, 0, axis), {product(part(x->shape, axis))}));
  }
  op.set_output(reshape(b, cast(b, function(rows, axis), x->type), x->shape));
}

bool assume_if_usual(Builder& b, const Dim& condition) {
  return sample(condition) != 0 && b.assume(condition);
}

std::vector<size_t> first_axes(size_t count) {
  std::vector<size_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace om2
