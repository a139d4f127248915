#include "runtime/run_errors.h"

#include "base/error.h"

namespace om2::runtime {
namespace {

Error kernel_error(int32_t failure) {
  switch (failure) {
    case OM2_KERNEL_INDEX_OUT_OF_RANGE:
      return {Fault::kRun, "an index is out of range",
              "check the inputs that supply indices, such as token ids"};
    case OM2_KERNEL_DIVISION_BY_ZERO:
      return {Fault::kRun, "an integer is divided by zero",
              "check the inputs that supply the divisor"};
    default:
      return {Fault::kRun, "an operand has a value that the operator does not allow",
              "check the inputs that reach it"};
  }
}

}  // namespace

void throw_task_failed(const Program& program, uint32_t task, int32_t failure) {
  const DebugInfo debug = program.archive.debug_info(program.model);
  throw kernel_error(failure).within(place_of_task(debug, task));
}

void throw_check_failed(const Program& program, uint32_t check, std::span<const int64_t> values) {
  const DebugInfo debug = program.archive.debug_info(program.model);
  require_invariant(check < debug.checks.size(), "a check failed that has no description");
  const CheckInfo& info = debug.checks[check];
  std::string cause;
  for (size_t i = 0; i < info.text.size(); ++i) {
    cause += info.text[i];
    if (i < values.size()) cause += std::to_string(values[i]);
  }
  throw Error(Fault::kArgument, cause, info.remedy);
}

}  // namespace om2::runtime
