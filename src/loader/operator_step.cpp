#include "loader/operator_step.h"

#include <fmt/core.h>

#include <utility>

namespace om2 {

int OperatorStep::give_up(const char* cause) noexcept {
  serve([&] {
    throw Error(fault_, fmt::format("{} failed: {}", name_, cause_in(cause)), kOperatorRemedy);
  });
  return 1;
}

void OperatorStep::fail_with_status(int status) {
  give_up(fmt::format("it returned {}", status).c_str());
}

void OperatorStep::throw_misuse(std::string_view what) const {
  throw Error(fault_, fmt::format("{} {}", name_, what),
              "mend the operator and compile the model again");
}

void OperatorStep::keep(std::exception_ptr failure) noexcept {
  if (!failed_.exchange(true)) failure_ = std::move(failure);
}

void OperatorStep::rethrow() {
  failed_ = false;
  std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace om2
