#pragma once

#include <map>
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

/// How the host program numbers the parts of a plan.
struct Numbering {
  std::vector<size_t> kernels;         // By task.
  std::map<int, size_t> buffer_rows;   // By buffer, for those that are used.
  std::map<int, size_t> symbol_slots;  // By symbol.
};

struct HostProgram {
  std::string text;
  std::vector<CheckInfo> checks;
  Numbering numbering;
  bool reads_data = false;
};

/// `launches` has one entry for each of the plan's tasks.
HostProgram write_host_program(const Plan& plan, const std::vector<Launch>& launches);

}  // namespace om2
