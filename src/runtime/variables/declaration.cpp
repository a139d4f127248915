#include "runtime/variables/declaration.h"

#include <fmt/core.h>

#include <algorithm>

#include "archive/damage.h"

namespace om2::runtime {
namespace {

bool stand_for_each_other(ElementType a, ElementType b) {
  const auto is_usual_float = [](ElementType type) {
    return type == ElementType::kF32 || type == ElementType::kF16 || type == ElementType::kBF16;
  };
  return a == b || (is_usual_float(a) && is_usual_float(b));
}

void require_sound(bool holds) {
  if (!holds) throw_damaged("the description of its variables is not valid");
}

bool orders_axes(const AxisOrder& order, const VariableInfo& info) {
  return std::ranges::is_permutation(order, row_major(info.axes.size()));
}

void check(const VariableInfo& info, const std::vector<Port>& inputs) {
  require_sound(bits_of(info.type) >= 8 && orders_axes(info.order, info) &&
                info.zeros.size() == info.axes.size() &&
                (!info.growth_axis || info.growth_axis < info.axes.size()));
  for (const InitialExtent& extent : info.zeros) {
    if (!extent.input) continue;
    require_sound(*extent.input < inputs.size() && inputs[*extent.input].is_plain() &&
                  extent.axis < inputs[*extent.input].rank);
  }
}

ValueHandle weight_of(const VariableInfo& info, std::span<const Bytes> weights) {
  if (!info.weight) return nullptr;
  std::vector<int64_t> shape;
  shape.reserve(info.axes.size());
  for (const AxisInfo& axis : info.axes) shape.push_back(axis.min);
  require_sound(*info.weight < weights.size() &&
                std::ssize(weights[*info.weight].view) == checked_bytes(info.type, shape));
  Stored stored{{info.type, row_major(shape.size())},
                std::make_shared<Block>(weights[*info.weight])};
  return std::make_shared<VariableValue>(std::move(shape), std::move(stored));
}

}  // namespace

bool Declaration::accepts(const VariableValue& value) const {
  const auto holds = [](const AxisInfo& axis, int64_t extent) {
    return axis.min <= extent && extent <= axis.max;
  };
  return stand_for_each_other(info().type, value.type()) &&
         std::ranges::equal(info().axes, value.shape, holds);
}

bool Declaration::may_hold(const VariableValue& value) const {
  const std::optional<size_t> axis = info().growth_axis;
  if (!axis || *axis >= value.shape.size()) return accepts(value);
  VariableValue shorter(value.shape, value.written);
  shorter.shape[*axis] = std::min(value.shape[*axis], info().axes[*axis].max);
  return accepts(shorter);
}

bool Declaration::agrees_with(const Declaration& other) const {
  const auto most = [](const VariableInfo& own, size_t axis) {
    return own.growth_axis == axis ? INT64_MAX : own.axes[axis].max;
  };
  const auto overlap = [&](size_t axis) {
    return info().axes[axis].min <= most(other.info(), axis) &&
           other.info().axes[axis].min <= most(info(), axis);
  };
  return stand_for_each_other(info().type, other.info().type) &&
         info().axes.size() == other.info().axes.size() &&
         std::ranges::all_of(info().order, overlap);
}

Declarations declare_variables(const std::shared_ptr<const Interface>& interface,
                               std::span<const Bytes> weights, const std::string& archive) {
  const ModelInfo& model = interface->info();
  std::vector<Declaration> declarations;
  for (const VariableInfo& info : model.variables) {
    check(info, interface->inputs());
    declarations.push_back({interface, declarations.size(),
                            fmt::format("model '{}' of '{}'", model.name, archive),
                            weight_of(info, weights)});
  }
  for (const auto& [variable, form] : model.variable_reads) {
    require_sound(variable < model.variables.size() &&
                  form.type == model.variables[variable].type &&
                  (form.panels || orders_axes(form.order, model.variables[variable])));
  }
  return std::make_shared<const std::vector<Declaration>>(std::move(declarations));
}

}  // namespace om2::runtime
