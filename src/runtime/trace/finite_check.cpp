#include "runtime/trace/finite_check.h"

#include <fmt/core.h>

#include "base/error.h"

namespace om2::runtime {
namespace {

/// "3 NaN, 1 -inf"
std::string counted(const Statistics& found) {
  std::string text;
  for (const auto& [count, word] :
       {std::pair(found.nans, "NaN"), std::pair(found.positive_infinities, "+inf"),
        std::pair(found.negative_infinities, "-inf")}) {
    if (count != 0) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, word);
  }
  return text;
}

std::string called(std::string_view role, const std::string& name) {
  return name.empty() ? fmt::format("its {}", role) : fmt::format("the {} '{}'", role, name);
}

}  // namespace

std::string FiniteCheck::given_as(const TensorInfo& tensor) const {
  const BufferInfo& buffer = debug_.buffers[tensor.buffer];
  if (buffer.kind == BufferInfo::Kind::kWeight) return called("weight", tensor.name);
  const std::vector<VariableInfo>& variables = program_.interface->info().variables;
  if (buffer.kind == BufferInfo::Kind::kVariable && buffer.index < variables.size()) {
    return called("variable", variables[buffer.index].name);
  }
  if (buffer.kind != BufferInfo::Kind::kInput) return "";
  for (const Port& port : program_.interface->inputs()) {
    if (buffer.index < port.end_tensor()) return called("input", port.name);
  }
  return called("input", tensor.name);
}

bool FiniteCheck::passes(const Statistics& found, bool may_be_mask) const {
  return found.nans == 0 && found.positive_infinities == 0 &&
         (found.negative_infinities == 0 || (may_be_mask && !strict_));
}

void FiniteCheck::check_inputs(uint32_t task, std::span<Operand> inputs, void* const* addresses) {
  reads_mask_ = debug_.tasks[task].makes_masks;
  source_.clear();
  for (Operand& input : inputs) {
    const TensorInfo& tensor = input.info();
    if (!is_float(tensor.type)) continue;
    const bool is_weight = debug_.buffers[tensor.buffer].kind == BufferInfo::Kind::kWeight;
    const auto known = weights_.find(&tensor);
    const Statistics found =
        known != weights_.end() ? known->second : statistics_of(input.read(addresses));
    if (is_weight && !debug_.tasks[task].in_loop) weights_.emplace(&tensor, found);
    const std::string given = given_as(tensor);
    if (!passes(found, /*may_be_mask=*/true)) {
      throw Error(
          Fault::kRun,
          fmt::format("{}: {} is not finite before the node runs: it holds {}",
                      place_of_task(debug_, task),
                      given.empty() ? called("operand", tensor.name) : given, counted(found)),
          is_weight ? "check the model's weights" : "check what the model is fed");
    }
    reads_mask_ |= found.negative_infinities != 0 || is_mask_value(found.min);
    if (found.negative_infinities != 0 && source_.empty()) {
      source_ = given.empty() ? sources_[tensor.buffer] : given;
    }
  }
}

void FiniteCheck::check_outputs(uint32_t task, std::span<Operand> outputs, void* const* addresses) {
  for (Operand& output : outputs) {
    const TensorInfo& tensor = output.info();
    if (!is_float(tensor.type)) continue;
    const om2_value value = output.read(addresses);
    const Statistics found = statistics_of(value);
    const bool leaves_model = debug_.buffers[tensor.buffer].kind == BufferInfo::Kind::kOutput;
    if (passes(found, reads_mask_ && !leaves_model)) {
      if (found.negative_infinities == 0) continue;
      sources_[tensor.buffer] = source_.empty() ? place_of_task(debug_, task) : source_;
      continue;
    }
    const std::string cause =
        fmt::format("{}: {}, {}, is not finite: it holds {}", place_of_task(debug_, task),
                    called("output", tensor.name), text_of(value.type, {value.shape, value.rank}),
                    counted(found));
    throw Error(Fault::kRun,
                source_.empty() ? cause : cause + "; its operands hold -inf from " + source_,
                "dump the node's operands to see what led to it");
  }
}

}  // namespace om2::runtime
