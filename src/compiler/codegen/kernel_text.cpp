#include "compiler/codegen/kernel_text.h"

#include <fmt/core.h>

#include <numeric>

namespace om2 {
namespace {

constexpr int64_t kWidestAccess = 16;  // Of a GPU's thread, in bytes.
constexpr int64_t kMostBlocks = 1 << 24;

/// The largest power of two, up to that, which surely divides `dim`.
int64_t known_factor(const Dim& dim) {
  int64_t factor = std::gcd(kWidestAccess, dim.constant() % kWidestAccess);
  for (const Term& term : dim.terms()) factor = std::gcd(factor, term.coefficient % kWidestAccess);
  return factor;
}

}  // namespace

KernelCall::Operand operand_for(const Value* value, const Plan& plan) {
  const Storage& storage = plan.storage.at(value);
  return {storage.buffer, storage.offset * (bits_of(value->type) / 8)};
}

const std::vector<Dim>& KernelText::strides(const Value* value) const {
  return plan_.storage.at(value).strides;
}

void KernelText::include(const std::string& header) {
  headers_.insert((plan_.hardware.is_gpu() ? "kernels/cuda/" : "kernels/") + header);
}

Dim KernelText::first_element(const Value* value) const {
  return bits_of(value->type) < 8 ? plan_.storage.at(value).offset : 0;
}

std::string KernelText::pointer(const Value* value) {
  const auto [entry, is_new] = operands_.try_emplace(value, call_.operands.size());
  if (is_new) call_.operands.push_back(operand_for(value, plan_));
  return fmt::format("p{}", entry->second);
}

std::string KernelText::extent(const Dim& dim) {
  if (dim.is_constant()) return integer_text(dim.constant());
  // With the factor in sight, nvcc can prove that wide accesses are aligned.
  if (const int64_t factor = plan_.hardware.is_gpu() ? known_factor(dim) : 1; factor > 1) {
    if (const std::optional<Dim> rest = exact_div(dim, factor)) {
      return fmt::format("({} * {})", extent(*rest), factor);
    }
  }
  const auto [entry, is_new] = scalars_.try_emplace(dim.fingerprint(), call_.scalars.size());
  if (is_new) call_.scalars.push_back(dim);
  return fmt::format("s{}", entry->second);
}

void KernelText::declare_shape(const std::vector<std::pair<std::string, Dim>>& members) {
  std::vector<std::string> open;
  std::string declaration = "struct Shape {\n";
  for (const auto& [name, value] : members) {
    if (value.is_constant()) {
      declaration += fmt::format("  static constexpr i64 {} = {};\n", name, value.constant());
    } else {
      declaration += fmt::format("  i64 {};\n", name);
      open.push_back(extent(value));
    }
  }
  call_.source.declarations = declaration + "};\n";
  code_.line(fmt::format("const Shape shape{{{}}};", comma_separated(open)));
}

void KernelText::set_grid(const Dim& blocks, int threads) {
  blocks_ = min(blocks, kMostBlocks);
  threads_ = threads;
}

void KernelText::declare_cuda_call() {
  if (call_.scalars.empty()) call_.scalars = {0};  // C++ has no empty arrays.
  call_.source.declarations =
      fmt::format("constexpr int kThreads = {};\nusing Call = CudaCall<{}, {}>;\n", threads_,
                  call_.operands.size(), call_.scalars.size());
  call_.scalars = join({blocks_, threads_}, call_.scalars);
}

KernelCall KernelText::finish(Effort effort) && {
  Code arguments;
  for (size_t operand = 0; operand < call_.operands.size(); ++operand) {
    std::string address = fmt::format("call->operands[{}]", operand);
    if (plan_.hardware.is_gpu()) {
      address = fmt::format("__builtin_assume_aligned({}, {})", address,
                            known_factor(call_.operands[operand].byte_offset));
    }
    arguments.line(fmt::format("void* const p{} = {};", operand, address));
  }
  for (size_t scalar = 0; scalar < call_.scalars.size(); ++scalar) {
    arguments.line(fmt::format("const i64 s{0} = call->scalars[{0}];", scalar));
  }
  if (plan_.hardware.is_gpu()) declare_cuda_call();
  call_.source.headers.assign(headers_.begin(), headers_.end());
  call_.source.body = arguments.text() + code_.text();
  call_.source.effort = effort;
  return std::move(call_);
}

}  // namespace om2
