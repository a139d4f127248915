#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "archive/formula.h"
#include "base/element_type.h"

namespace om2 {

/// A row of the host program's table of buffers.
struct BufferInfo {
  enum class Kind : uint8_t { kInput, kWeight, kLocal, kHeld, kOutput, kVariable };
  Kind kind = Kind::kLocal;
  uint32_t index = 0;            // Among the host program's inputs, weights, outputs or variables.
  FormulaId bytes = 0;           // Zero where its memory is not its own.
  std::vector<uint32_t> shares;  // The buffers that an If or a Loop hands over to it.
};

/// An operand as the ONNX file would have it. Its elements are at offset + dot(index, strides) in
/// its buffer.
struct TensorInfo {
  std::string name;  // Empty if it equals no ONNX value.
  ElementType type = ElementType::kF32;
  std::vector<FormulaId> shape;
  std::vector<FormulaId> strides;
  FormulaId offset = 0;
  uint32_t buffer = 0;
  /// A packed tensor has no strides, but this many elements in an order of its kernel's own.
  bool packed = false;
  FormulaId packed_count = 0;

  friend auto operator<=>(const TensorInfo&, const TensorInfo&) = default;
};

struct TaskInfo {
  std::string kind;                // "matmul", "map", ...
  std::vector<std::string> nodes;  // The ONNX nodes whose work it does, as "'name' (Type)".
  std::string algorithm;           // "packed", "softmax", ...; may be empty.
  uint32_t kernel = 0;
  uint32_t segment = 0;
  std::vector<uint32_t> inputs;  // Into DebugInfo::tensors, like the next.
  std::vector<uint32_t> outputs;
  FormulaId flops = 0;
  FormulaId bytes = 0;      // Read and written, each counted once.
  FormulaId condition = 0;  // Nonzero when the branches that hold it are taken.
  bool in_loop = false;
  bool makes_masks = false;  // Its expressions spell out a number for which is_mask_value holds.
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
  std::vector<Formula> formulas = {{}};
  std::vector<BufferInfo> buffers;
  std::vector<TensorInfo> tensors;
};

/// Whether everything that it refers to is there.
bool is_consistent(const DebugInfo& debug);

/// An entry of TaskInfo::nodes, taken apart.
struct NodeLabel {
  std::string name;
  std::string type;
};
NodeLabel parse_node_label(const std::string& label);

/// Which of a task's nodes, of which it must have one, a person would know it by.
size_t leading_node(std::string_view kind, const std::vector<NodeLabel>& nodes);

/// "node 'a' (Add)" or "nodes 'a' (Add), 'b' (Relu)"; "task 3" if it works for none.
std::string place_of_task(const DebugInfo& debug, uint32_t task);

/// What models mask scores with: minus infinity, or the lowest number of a float type.
inline bool is_mask_value(double number) { return number <= -3.38e38 || number == -65504; }

}  // namespace om2
