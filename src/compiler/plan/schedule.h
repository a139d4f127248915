#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/plan/plan.h"
#include "compiler/plan/variable_layouts.h"

namespace om2 {

/// Appends tasks to a plan, and follows each buffer from the stage that fills it to the last that
/// uses it. One that stays within its stage is local; the host program holds the others.
class Schedule {
 public:
  Schedule(Graph& graph, const VariableLayouts& variables);

  Graph& graph() { return graph_; }
  Plan& plan() { return plan_; }

  /// Of a value that has been placed, or of a constant.
  const Storage& storage(const Value* value);
  void place(const Value* value, Storage storage) { plan_.storage[value] = std::move(storage); }
  void place_in_order(const Value* value, int buffer, const AxisOrder& order);
  void place_dense(const Value* value, int buffer);
  /// In a new buffer that the tasks of this stage will fill.
  const Storage& allocate(const Value* value, const AxisOrder& order);
  /// A new buffer that a control step of this stage will fill.
  int new_held_buffer();

  /// The constant that a buffer holds as it is, or null.
  const Value* constant_in(int buffer) const;
  /// Whether it holds a constant or a weight variable as it is.
  bool is_weight(int buffer) const;
  /// A buffer that holds the same, packed.
  int packed_weight(int buffer, const Packing& packing);

  void add_task(const Node* node, std::vector<Value*> inputs = {},
                Algorithm algorithm = Algorithm::kPlain);
  /// Adds a map of the plan's own making, on behalf of `reason`. `target` has been placed.
  void add_map(Value* target, const Expr& body, const Node* reason);
  void add_copy(Value* target, Value* source, const Node* reason);
  /// A copy of `value` in that order; within a block, it is made once.
  Value* reordered(Value* value, const AxisOrder& order, const Node* reason);
  /// `value`, or a copy of it, whose elements are contiguous along `axis`.
  Value* contiguous_along(Value* value, size_t axis, const Node* reason);
  Value* dense(Value* value, const Node* reason);
  /// A buffer that starts with `value`, dense, and that this stage's control step may share.
  int whole_buffer(Value* value, const Node* reason);

  /// In which a result of the main block must lie.
  AxisOrder order_of_output(int output, size_t rank) const;
  /// Makes the buffer that `value` fills the memory for that result, which is the caller's or a
  /// variable's, or else copies the value there. Gives that buffer.
  int deliver(Value* value, int output);
  /// Places `value` in the memory of the variable that it extends, and gives that buffer.
  int extend_variable(const Value* value, int output);

  Stage& stage() { return open_.back().stages.back(); }
  void mark_bound(const std::vector<Dim>& symbols);
  void next_stage();
  void begin_block(bool is_loop);
  Procedure end_block();

  /// Notes that the host program, or a stage other than the buffer's first, needs it now.
  void hold(int buffer);

 private:
  struct Life {
    size_t depth;  // Of its block among the open ones.
    size_t first_stage;
    size_t last_stage;
    int bound_before;  // How many bindings of symbols precede its allocation.
    bool allocated;    // By its first stage, rather than by a control step.
  };
  struct OpenBlock {
    Procedure stages;
    bool in_loop = false;
    std::vector<int> buffers;
    std::map<std::pair<const Value*, AxisOrder>, Value*> copies;
  };

  int new_buffer(Buffer buffer, bool allocated);
  int weight_buffer(const Fingerprint& key, Weight weight);
  void use(int buffer);
  int variable_buffer(size_t variable, TensorForm form);
  bool can_become_output(const Value* value, const AxisOrder& order);
  int make_output(const Value* value, int output);

  Graph& graph_;
  const VariableLayouts& variables_;
  Plan plan_;
  std::vector<OpenBlock> open_;
  std::map<int, Life> lives_;
  std::map<Fingerprint, int> weight_buffers_;
  std::map<int, Weight> weights_;     // By buffer; the plan lists those that are used.
  std::map<int, TensorForm> forms_;   // By buffer, likewise.
  std::map<int, int> binding_order_;  // By symbol.
};

Dim bytes_of(ElementType type, const Shape& shape);

}  // namespace om2
