#include "compiler/custom/infer.h"

#include <fmt/core.h>

#include <deque>

#include "loader/node_view.h"
#include "loader/operator_step.h"

namespace om2 {
namespace {

constexpr size_t kMostUnusedOutputs = 1024;

/// Provides the services of infer.
class Inference : public StepProvider<Inference, om2_op_infer> {
 public:
  Inference(const OpContext& op, const CustomNode& custom)
      : StepProvider("infer", Fault::kModel),
        op_(op),
        custom_(custom),
        view_(custom.info, custom.weights),
        constants_(op.input_count()) {
    for (size_t position = 0; position < op.input_count(); ++position) {
      const Value* input = op.optional_input(position);
      inputs_.push_back(input == nullptr ? om2_tensor_type{}
                                         : om2_tensor_type{static_cast<om2_type>(input->type),
                                                           input->rank(), list_of(input->shape)});
    }
    inferred_.outputs.resize(op.output_count());
    node = view_.get();
    inputs = inputs_.data();
    provide_services();
  }

  Inferred run() {
    run_step([&] { return custom_.steps->infer(this); });
    for (size_t position = 0; position < op_.output_count(); ++position) {
      if (op_.wants_output(position) && !inferred_.outputs[position]) {
        throw_misuse(fmt::format("does not set output {}, which the node has", position));
      }
    }
    return std::move(inferred_);
  }

 private:
  /// What an open om2_extent stands for.
  struct Open {
    Dim dim;
    int count = CustomTensor::kInferred;
  };

  void provide_services() {
    constant_input = service<&Inference::find_constant>;
    input_elements = service<&Inference::read_elements>;
    combine = service<&Inference::combine_extents>;
    at_most = service<&Inference::new_count>;
    require = service<&Inference::add_guard>;
    require_equal = service<&Inference::add_equality>;
    set_output = service<&Inference::record_output>;
  }

  om2_extent handle_of(const Open& open) {
    if (open.dim.is_constant() && open.count == CustomTensor::kInferred)
      return {open.dim.constant()};
    opens_.push_back(open);
    return {0, opens_.size()};
  }

  /// Not null even when it is empty.
  const om2_extent* list_of(const std::vector<Dim>& dims) {
    std::vector<om2_extent>& list = lists_.emplace_back(dims.size() + 1);
    for (size_t i = 0; i < dims.size(); ++i) list[i] = handle_of({dims[i]});
    return list.data();
  }

  Open meaning_of(om2_extent extent) const {
    if (extent.open == 0) return {extent.value};
    if (extent.open > opens_.size()) throw_misuse("uses an extent that it was not given");
    return opens_[extent.open - 1];
  }

  Dim dim_of(om2_extent extent) const {
    const Open open = meaning_of(extent);
    if (open.count != CustomTensor::kInferred) throw_misuse("computes with an at_most");
    return open.dim;
  }

  /// A guard that fails at run time has no caller to say which library it is from.
  Message blaming(const Dim& condition, const Message& cause) const {
    return condition.is_constant() ? cause
                                   : message("library '", custom_.library->info.name, "': ", cause);
  }

  void guard(const Dim& condition, const Message& cause) const {
    op_.builder().require(condition, blaming(condition, cause), kOperatorRemedy);
  }

  Dim not_negative(const Dim& dim) const {
    guard(less_equal(0, dim), message("infer gives the extent ", dim));
    return max(dim, 0);
  }

  const om2_value* find_constant(size_t input) {
    const Value* value = op_.optional_input(input);
    if (value == nullptr || !value->data) return nullptr;
    if (constants_[input] == nullptr) {
      constants_[input] = shown_.show({value->type, *fixed_extents(value->shape), *value->data});
    }
    return constants_[input];
  }

  const om2_extent* read_elements(size_t input, size_t* count) {
    const std::vector<Dim> elements = op_.dims(input);
    if (count != nullptr) *count = elements.size();
    return list_of(elements);
  }

  Dim apply(int32_t operation, const Dim& a, const Dim& b) const {
    switch (operation) {
      case OM2_EXTENT_ADD:
        return a + b;
      case OM2_EXTENT_SUBTRACT:
        return a - b;
      case OM2_EXTENT_MULTIPLY:
        return a * b;
      case OM2_EXTENT_DIVIDE:
        guard(negate(equal(b, 0)), message("infer divides an extent by zero"));
        return floor_div(a, b);
      case OM2_EXTENT_MIN:
        return min(a, b);
      case OM2_EXTENT_MAX:
        return max(a, b);
      case OM2_EXTENT_LESS:
        return less(a, b);
      case OM2_EXTENT_EQUAL:
        return equal(a, b);
      default:
        throw_misuse(fmt::format("asks for the unknown operation {}", operation));
    }
  }

  om2_extent combine_extents(int32_t operation, om2_extent a, om2_extent b) {
    return handle_of({apply(operation, dim_of(a), dim_of(b))});
  }

  om2_extent new_count(om2_extent bound) { return handle_of({dim_of(bound), inferred_.counts++}); }

  void add_guard(om2_extent condition, const char* cause) {
    guard(negate(equal(dim_of(condition), 0)), message(cause_in(cause)));
  }

  om2_extent add_equality(om2_extent first, om2_extent second, const char* cause) {
    const Dim a = dim_of(first);
    const Dim b = dim_of(second);
    const Message text = message(cause_in(cause), " (", a, " is not ", b, ")");
    return handle_of(
        {op_.builder().require_equal(a, b, blaming(equal(a, b), text), kOperatorRemedy)});
  }

  void record_output(size_t output, const om2_tensor_type* given) {
    const auto type = given != nullptr ? element_type_numbered(given->type) : std::nullopt;
    if (!type || type == ElementType::kString || given->rank > kMaxRank ||
        (given->rank > 0 && given->shape == nullptr)) {
      throw_misuse(fmt::format("gives output {} no number type, or no shape of up to {} axes",
                               output, kMaxRank));
    }
    if (output >= op_.output_count() + kMostUnusedOutputs) {
      throw_misuse(fmt::format("sets output {}, which the node lacks", output));
    }
    InferredOutput inferred = {*type};
    for (const om2_extent extent : std::span(given->shape, given->rank)) {
      const Open open = meaning_of(extent);
      inferred.shape.push_back(not_negative(open.dim));
      inferred.axes.push_back(open.count);
    }
    if (output >= inferred_.outputs.size()) inferred_.outputs.resize(output + 1);
    inferred_.outputs[output] = std::move(inferred);
  }

  const OpContext& op_;
  const CustomNode& custom_;
  NodeView view_;
  std::vector<om2_tensor_type> inputs_;
  std::vector<const om2_value*> constants_;
  ShownConstants shown_;
  std::vector<Open> opens_;
  std::deque<std::vector<om2_extent>> lists_;
  Inferred inferred_;
};

}  // namespace

Inferred infer(const OpContext& op, const CustomNode& node) { return Inference(op, node).run(); }

}  // namespace om2
