#pragma once

#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "archive/variable_info.h"
#include "compiler/graph/graph.h"
#include "compiler/hardware.h"
#include "compiler/plan/storage.h"
#include "compiler/plan/weights.h"

namespace om2 {

/// A piece of memory, of a kind that program_abi.h describes.
struct Buffer {
  enum class Kind : uint8_t { kInput, kWeight, kLocal, kHeld, kVariable };
  Kind kind;
  /// Of an input, a weight or a read of a variable; of a held buffer, the result of the main block
  /// that it is, if any.
  int index = -1;
  Dim bytes;
  Shape output_shape;
  int first_task = -1;
  int last_task = -1;
  std::optional<size_t> variable;  // That it is a form of or, if held, the next value of.
  bool appends = false;            // It starts with that variable's present value.
};

/// Which template a matmul or a convolution instantiates.
enum class Algorithm : uint8_t { kPlain, kPacked, kPointwise, kDepthwise, kWinograd };

/// One call of a kernel.
struct Task {
  const Node* node;
  /// The node's inputs, or copies of them in the form that the kernel needs.
  std::vector<Value*> inputs;
  Algorithm algorithm = Algorithm::kPlain;
  bool in_loop = false;
};

/// What a task reads and writes.
std::vector<Value*> values_used_by(const Task& task);

/// Hands tensors over, in and out of blocks. The symbols all change at once.
struct Transfer {
  std::vector<std::pair<int, int>> shares;  // In order: a buffer, and the one that it is to share.
  std::vector<std::pair<Dim, Dim>> bindings;  // A symbol, and its new value.
};

struct Stage;
using Procedure = std::vector<Stage>;

struct ReadStep {
  Storage source;
  std::vector<Dim> symbols;
};

struct IfStep {
  Dim condition;
  std::vector<Procedure> branches;  // Each ends with a Transfer.
};

struct LoopStep {
  Transfer enter;
  std::vector<int> stacks;  // Buffers that start empty.
  Dim proceed;              // A symbol, which the transfers set.
  Procedure body;           // Ends with a RepeatStep.
};

struct RepeatStep {
  struct Append {
    int stack;
    Dim kept_bytes;
    int source;
    Dim added_bytes;
  };
  std::vector<Append> appends;
  Transfer transfer;
};

/// What the host program does, in this order. All the symbols that a stage needs are bound when it
/// starts, so its tasks are one segment of the ABI.
struct Stage {
  std::vector<Guard> checks;
  std::vector<int> allocations;
  int first_task = 0;
  int task_count = 0;
  std::variant<std::monostate, ReadStep, IfStep, LoopStep, RepeatStep, Transfer> end;
  std::vector<int> releases;
};

struct Plan {
  Hardware hardware;
  std::vector<Value*> inputs;
  std::vector<const Value*> variables;  // What each holds before the run; null if it is not read.
  std::vector<VariableRead> variable_reads;
  std::vector<Buffer> buffers;  // Some are never used.
  std::vector<Weight> weights;
  std::vector<Task> tasks;
  std::map<const Value*, Storage> storage;
  Procedure main;
};

/// Chooses layouts and kernels, and gives every tensor its place and lifetime. The copies that this
/// takes are added to `graph`, outside its blocks. What it decides of the graph's variables is
/// entered in `variables`.
Plan make_plan(Graph& graph, std::span<VariableInfo> variables, const Hardware& hardware);

/// Checks that each buffer is alive wherever a task uses it.
void check_plan(const Plan& plan);

std::string to_string(const Plan& plan);

}  // namespace om2
