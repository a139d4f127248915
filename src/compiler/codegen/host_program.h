#pragma once

#include <string>
#include <vector>

#include "archive/debug_info.h"
#include "compiler/codegen/kernel_text.h"

namespace om2 {

/// A task as the host program launches it.
struct Launch {
  size_t kernel;
  std::vector<KernelCall::Operand> operands;
  std::vector<Dim> scalars;
};

struct HostProgram {
  std::string text;
  std::vector<CheckInfo> checks;
  bool reads_data = false;
};

/// `launches` has one entry for each of the plan's tasks.
HostProgram write_host_program(const Plan& plan, const std::vector<Launch>& launches);

}  // namespace om2
