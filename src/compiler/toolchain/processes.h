#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace om2 {

/// An absolute path to a program, and its arguments.
using Command = std::vector<std::string>;

/// The absolute path of a program that is given by its path, or by its name on PATH.
std::optional<std::string> find_program(const std::string& name);

struct Outcome {
  std::string failure;  // "exited with status 1"; empty for success.
  std::string output;   // The start of its standard output and error.
};

/// Runs the commands in `folder`, starting them in order, one per core. Calls `finished` as each
/// ends, and `waiting` several times a second. If either throws, the running ones are killed.
void run_commands(const std::vector<Command>& commands, const std::string& folder,
                  const std::function<void(size_t index, const Outcome&)>& finished,
                  const std::function<void()>& waiting);

}  // namespace om2
