#pragma once

#include <string>
#include <vector>

#include "cli/report.h"

namespace om2::cli {

/// "1x3x8x8, 4x3x3x3 -> 1x4x8x8"
std::string shapes_text(const TaskProfile& task);

/// The node that a person would know the task by. The task must have one.
const NodeLabel& leading_node(const TaskProfile& task);

/// The tables of tasks and of kinds. The lines are not yet fit for a terminal.
std::vector<std::string> profile_tables(const ProfileReport& report);

}  // namespace om2::cli
