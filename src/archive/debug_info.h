#pragma once

#include <string>
#include <vector>

namespace om2 {

struct TaskInfo {
  std::string kind;                // "matmul", "map", ...
  std::vector<std::string> nodes;  // The ONNX nodes whose work it does, as "'name' (Type)".
};

/// A condition on shapes that the host program tests. Its message is `text` with the values that
/// the program reports between the pieces.
struct CheckInfo {
  std::vector<std::string> text;
  std::string remedy;
};

/// What only errors and tools need, so that loading does not parse it.
struct DebugInfo {
  std::vector<TaskInfo> tasks;
  std::vector<CheckInfo> checks;
};

}  // namespace om2
