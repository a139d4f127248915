#pragma once

#include "compiler/codegen/host_program.h"
#include "compiler/plan/plan.h"
#include "compiler/toolchain/toolchain.h"

namespace om2 {

struct Program {
  Sources sources;
  std::vector<CheckInfo> checks;
  Numbering numbering;
  bool shapes_depend_on_data = false;
  std::vector<const CustomNode*> custom_nodes;  // As its tasks number them.
};

/// Whether a program is stored and run many times, or run once while compiling.
enum class Usage : uint8_t { kRepeated, kOnce };

/// The C++ of the host program and of each distinct kernel.
Program generate_code(const Plan& plan, Usage usage);

}  // namespace om2
