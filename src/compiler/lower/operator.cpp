#include "compiler/lower/operator.h"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/lower/lowering.h"

namespace om2 {
namespace {

constexpr int64_t kMaxListLength = 1 << 20;

std::optional<std::vector<Expr>> constant_elements(Value* value) {
  const Dim count = product(value->shape);
  if (!count.is_constant() || count.constant() > kMaxListLength) return std::nullopt;
  std::vector<Expr> elements;
  for (int64_t flat = 0; flat < count.constant(); ++flat) {
    elements.push_back(load(value, unflatten(flat, value->shape)));
    if (!elements.back().is_constant()) return std::nullopt;
  }
  return elements;
}

std::string unknown_input(size_t position) {
  return fmt::format("its input {} decides a rank or an axis, but is not a constant", position);
}

}  // namespace

Builder& OpContext::builder() const { return lowering_.builder(); }

bool OpContext::has_input(size_t position) const {
  return position < input_count() && node_.inputs[position] != kOmittedValue;
}

const Datum& OpContext::datum(size_t position) const {
  if (!has_input(position)) invalid(fmt::format("its input {} is missing", position));
  return lowering_.value(node_.inputs[position]);
}

Value* OpContext::input(size_t position) const {
  Value* value = datum(position).tensor();
  if (value == nullptr) invalid(fmt::format("its input {} is not a tensor", position));
  if (value->type == ElementType::kString) {
    unsupported("it works on strings, which om2 does not support", "handle text outside the model");
  }
  return value;
}

Value* OpContext::optional_input(size_t position) const {
  return has_input(position) ? input(position) : nullptr;
}

std::vector<Value*> OpContext::inputs() const {
  std::vector<Value*> values = {input(0)};
  while (values.size() < input_count()) values.push_back(input(values.size()));
  return values;
}

bool OpContext::wants_output(size_t position) const {
  return position < output_count() && node_.outputs[position] != kOmittedValue;
}

void OpContext::set_output(size_t position, Value* value) const {
  set_output(position, Datum{value});
}

void OpContext::set_output(size_t position, const Datum& datum) const {
  if (wants_output(position)) lowering_.define(node_.outputs[position], datum);
}

void OpContext::set_outputs(const std::vector<Datum>& data) const {
  if (data.size() < output_count()) invalid("it has more outputs than its subgraph gives");
  for (size_t position = 0; position < data.size(); ++position)
    set_output(position, data[position]);
}

std::vector<Dim> OpContext::dims(size_t position) const {
  Value* value = input(position);
  fixed(product(value->shape), fmt::format("the length of its input {}", position));
  return builder().dims_of(value);
}

std::vector<int64_t> OpContext::integers(size_t position) const {
  const std::optional<std::vector<Expr>> elements = constant_elements(input(position));
  if (!elements) lowering_.need_value_of(node_.inputs[position], unknown_input(position));
  std::vector<int64_t> values;
  for (const Expr& element : *elements) {
    values.push_back(cast(element, ElementType::kI64)->dim.constant());
  }
  return values;
}

std::optional<std::vector<double>> OpContext::known_numbers(size_t position) const {
  const std::optional<std::vector<Expr>> elements = constant_elements(input(position));
  if (!elements) return std::nullopt;
  std::vector<double> values;
  for (const Expr& element : *elements) values.push_back(element.as_number().value_or(0));
  return values;
}

std::vector<double> OpContext::numbers(size_t position) const {
  if (std::optional<std::vector<double>> values = known_numbers(position)) return *values;
  lowering_.need_value_of(node_.inputs[position], unknown_input(position));
}

int64_t OpContext::fixed(const Dim& extent, std::string_view what) const {
  if (extent.is_constant()) return extent.constant();
  const std::string cause = fmt::format("{} must be known at compile time", what);
  if ((extent.uses() & kUsesLateSymbol) == 0) lowering_.need_input_shapes(cause);
  unsupported(cause + ", but depends on data", "export the model with a fixed size there");
}

const OnnxAttribute* OpContext::find_attribute(std::string_view name) const {
  const auto found = node_.attributes.find(name);
  return found == node_.attributes.end() ? nullptr : &found->second;
}

void OpContext::fail_attribute(std::string_view name, std::string_view problem) {
  invalid(fmt::format("its attribute '{}' {}", name, problem));
}

int64_t OpContext::integer(std::string_view name, int64_t otherwise) const {
  return has(name) ? required<int64_t>(name) : otherwise;
}

bool OpContext::flag(std::string_view name, bool otherwise) const {
  return integer(name, otherwise ? 1 : 0) != 0;
}

float OpContext::number(std::string_view name, float otherwise) const {
  return has(name) ? required<float>(name) : otherwise;
}

std::string OpContext::text(std::string_view name, std::string_view otherwise) const {
  return has(name) ? required<std::string>(name) : std::string(otherwise);
}

std::vector<int64_t> OpContext::integers(std::string_view name,
                                         std::vector<int64_t> otherwise) const {
  if (has(name)) return required<std::vector<int64_t>>(name);
  return otherwise;
}

ElementType OpContext::element_type(std::string_view name, ElementType otherwise) const {
  const int64_t number = integer(name, static_cast<int64_t>(otherwise));
  const std::optional<ElementType> type = element_type_numbered(number);
  if (!type || type == ElementType::kString) {
    unsupported(fmt::format("its attribute '{}' asks for {}, which om2 does not support", name,
                            type ? "strings" : fmt::format("element type {}", number)),
                "use a real number type");
  }
  return *type;
}

const OnnxGraph& OpContext::subgraph(std::string_view name) const {
  return *required<std::shared_ptr<const OnnxGraph>>(name);
}

size_t OpContext::axis(int64_t axis, size_t rank) const {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    invalid(fmt::format("axis {} does not exist in a tensor of rank {}", axis, rank));
  }
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

std::vector<size_t> OpContext::axes(const std::vector<int64_t>& axes, size_t rank) const {
  std::vector<size_t> result;
  for (const int64_t given : axes) {
    if (std::ranges::count(result, axis(given, rank)) != 0) {
      invalid(fmt::format("axis {} is named twice", given));
    }
    result.push_back(axis(given, rank));
  }
  return result;
}

void OpContext::invalid(const std::string& cause, const std::string& remedy) {
  throw Error(Fault::kModel, cause, remedy);
}

void OpContext::unsupported(const std::string& cause, const std::string& remedy) {
  throw Error(Fault::kUnsupported, cause, remedy);
}

void OpContext::require_rank(const Value* value, size_t least, size_t most) const {
  if (value->rank() >= least && value->rank() <= most) return;
  const std::string wanted = least == most      ? std::to_string(least)
                             : most >= kMaxRank ? fmt::format("at least {}", least)
                                                : fmt::format("{} to {}", least, most);
  invalid(to_string(message("an input has the shape ", value->shape, ", but needs rank ", wanted)),
          "reshape it, or check the shapes given for the model's inputs");
}

void OpContext::require_float(const Value* value) const {
  if (is_float(value->type)) return;
  invalid(fmt::format("an input is {}, but must be a float", name_of(value->type)), "cast it");
}

}  // namespace om2
