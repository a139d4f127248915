// If, Loop and Scan.
#include <fmt/core.h>

#include "compiler/lower/lowering.h"
#include "compiler/lower/tensor.h"
#include "compiler/needs_specialisation.h"
#include "compiler/ops/control.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

/// Tells an If that the ranks which one of its branches gives depend on an If within that.
struct RanksDiffer : std::exception {};

Dim condition_in(Builder& b, Value* x) {
  if (x->type != ElementType::kBool) OpContext::invalid("its condition is not a bool", "cast it");
  return only_dim(b, x);
}

/// Both sides of an If, each followed by the rest of the graph: their ranks differ, and compiled
/// code knows every rank. Mostly the rest is valid after one side only, and no copy is left.
std::vector<Datum> fork(const OpContext& op, const Dim& condition) {
  Lowering& lowering = op.lowering();
  const OnnxNode& node = op.node();
  std::string cause = "the rank of an output depends on it";
  try {
    const std::optional<std::vector<Datum>> results =
        choose(op.builder(), condition, [&](bool side) {
          return lowering.given(side ? condition : negate(condition), [&] {
            return lowering.lower_rest_after(node,
                                             op.subgraph(side ? "then_branch" : "else_branch"));
          });
        });
    if (results) return *results;
    if (lowering.in_branch()) throw RanksDiffer();
  } catch (const NeedsSpecialisation&) {
    throw;
  } catch (const Error& error) {
    if (error.fault() != Fault::kUnsupported) throw;
    cause = error.cause();  // Perhaps only on a side that no run takes.
  }
  lowering.need_value_of(
      node.inputs[0],
      fmt::format("node '{}' (If): its condition must be known at compile time, since {}",
                  node.name, cause));
}

void lower_if(OpContext& op) {
  Lowering& lowering = op.lowering();
  const auto branch = [&](bool side) -> const OnnxGraph& {
    const OnnxGraph& graph = op.subgraph(side ? "then_branch" : "else_branch");
    if (!graph.inputs.empty() || graph.outputs.size() != op.output_count()) {
      OpContext::invalid("a branch has inputs, or not as many outputs as the node");
    }
    return graph;
  };
  const OnnxGraph& then_branch = branch(true);
  const OnnxGraph& else_branch = branch(false);
  const Dim condition = lowering.settle(condition_in(op.builder(), op.input(0)));
  if (condition.is_constant()) {
    lowering.enter(op.node(), condition != 0 ? then_branch : else_branch);
    return;
  }
  std::optional<std::vector<Datum>> results;
  try {
    results = choose(op.builder(), condition, [&](bool side) {
      return lowering.given(side ? condition : negate(condition), [&] {
        return lowering.lower_branch(side ? then_branch : else_branch);
      });
    });
  } catch (const RanksDiffer&) {
    results.reset();  // An If within a branch needs to see what follows this one.
  }
  if (results) {
    op.set_outputs(*results);
  } else {
    lowering.end_with([op, condition] { return fork(op, condition); });
  }
}

/// A body's outputs: from `first` on those that it carries, and then those that it stacks.
LoopResults split_results(const std::vector<Datum>& outputs, size_t first, size_t carried) {
  if (outputs.size() < first + carried) OpContext::invalid("its body has too few outputs");
  const std::span<const Datum> all = outputs;
  const std::span<const Datum> kept = all.subspan(first, carried);
  return {{kept.begin(), kept.end()}, tensors_in(all.subspan(first + carried))};
}

void set_outputs(const OpContext& op, LoopResults results) {
  for (Value* stacked : results.stacked) results.carried.push_back({stacked});
  op.set_outputs(results.carried);
}

void lower_loop(OpContext& op) {
  Builder& b = op.builder();
  const OnnxGraph& body = op.subgraph("body");
  if (body.inputs.size() < 2) OpContext::invalid("its body has too few inputs");
  const Dim limit = op.has_input(0) ? only_dim(b, op.input(0)) : INT64_MAX;
  const Dim enter = op.has_input(1) ? condition_in(b, op.input(1)) : 1;
  // With a trip count alone the body's condition is ignored; with neither, nothing else could stop.
  const bool heeds_condition = op.has_input(1) || !op.has_input(0);
  std::vector<Datum> initial;
  for (size_t i = 2; i < op.input_count(); ++i) initial.push_back(op.datum(i));

  // The two are scalars, unless the body declares them as [1].
  const auto single = [&](size_t input, const Expr& element) {
    const auto& axes = body.inputs[input].type.axes;
    return Datum{filled(b, Shape(axes && !axes->empty() ? 1 : 0, 1), element)};
  };
  set_outputs(op, repeat(b, limit, enter, initial, [&](const Dim& pass, std::vector<Datum> inputs) {
                inputs.insert(inputs.begin(), {single(0, pass), single(1, truth(1))});
                const std::vector<Datum> outputs = op.lowering().lower(body, inputs);
                LoopResults results = split_results(outputs, 1, initial.size());
                if (heeds_condition)
                  results.go_on = condition_in(b, tensors_in({&outputs[0], 1})[0]);
                return results;
              }));
}

/// An attribute with an entry for each of `count` values, all 0 by default.
std::vector<int64_t> entries(const OpContext& op, std::string_view name, size_t count) {
  std::vector<int64_t> values = op.integers(name, std::vector<int64_t>(count, 0));
  if (values.size() != count) {
    OpContext::invalid(fmt::format("its attribute '{}' needs {} entries", name, count));
  }
  return values;
}

Value* reversed(Builder& b, Value* x) { return slice(b, x, 0, x->shape[0] - 1, x->shape[0], -1); }

Dim common_extent(Builder& b, const std::vector<Value*>& tensors, size_t axis) {
  Dim extent = tensors[0]->shape[axis];
  for (const Value* tensor : tensors) {
    extent = b.require_equal(extent, tensor->shape[axis],
                             message("its inputs have ", extent, " and ", tensor->shape[axis],
                                     " elements along the axis that it scans"),
                             "make them equally long");
  }
  return extent;
}

/// Runs the body along the first axis of `scanned`.
LoopResults scan(const OpContext& op, const std::vector<Value*>& states,
                 const std::vector<Value*>& scanned, const std::vector<int64_t>& backwards) {
  Builder& b = op.builder();
  const Dim length = common_extent(b, scanned, 0);
  return repeat(b, length, 1, as_data(states), [&](const Dim& pass, std::vector<Datum> inputs) {
    for (size_t i = 0; i < scanned.size(); ++i) {
      inputs.push_back(
          {element_along(b, scanned[i], 0, backwards[i] != 0 ? length - 1 - pass : pass)});
    }
    return split_results(op.lowering().lower(op.subgraph("body"), inputs), 0, states.size());
  });
}

/// Opset 8: everything has a batch axis first, and each row may have a length of its own.
LoopResults scan_batches(const OpContext& op, std::vector<Value*> inputs, size_t state_count) {
  Builder& b = op.builder();
  for (size_t i = 0; i < inputs.size(); ++i)
    op.require_rank(inputs[i], i < state_count ? 1 : 2, kMaxRank);
  const Dim longest =
      common_extent(b, {inputs.begin() + static_cast<ptrdiff_t>(state_count), inputs.end()}, 1);
  const Dim batch = common_extent(b, inputs, 0);
  Value* lengths =
      op.has_input(0) ? broadcast_to(b, op.input(0), {batch}) : filled(b, {batch}, longest);
  return repeat(b, batch, 1, {}, [&](const Dim& row, const std::vector<Datum>&) {
    const Dim length = only_dim(b, element_along(b, lengths, 0, row));
    b.require(both(less_equal(0, length), less_equal(length, longest)),
              message("a sequence of ", longest, " steps is given the length ", length),
              "check sequence_lens");
    std::vector<Value*> states;
    std::vector<Value*> scanned;
    for (Value* input : inputs) {
      Value* own = element_along(b, input, 0, row);
      if (states.size() < state_count) {
        states.push_back(own);
      } else {
        scanned.push_back(slice(b, own, 0, 0, max(length, 0)));
      }
    }
    const LoopResults inner = scan(op, states, scanned, entries(op, "directions", scanned.size()));
    LoopResults results{{}, tensors_in(inner.carried)};
    for (Value* steps : inner.stacked) {
      results.stacked.push_back(b.map(join({longest}, part(steps->shape, 1)), [&](const Index& at) {
        return branch(truth(less(at[0], length)), load(steps, at), literal(steps->type, 0));
      }));
    }
    return results;
  });
}

void lower_scan(OpContext& op) {
  Builder& b = op.builder();
  const bool batched = op.opset() < 9;
  std::vector<Value*> inputs;
  for (size_t i = batched ? 1 : 0; i < op.input_count(); ++i) inputs.push_back(op.input(i));
  const int64_t scanned_count = op.required<int64_t>("num_scan_inputs");
  if (scanned_count < 1 || scanned_count > std::ssize(inputs)) {
    OpContext::invalid("its attribute 'num_scan_inputs' does not fit its inputs");
  }
  if (batched) {
    set_outputs(op, scan_batches(op, inputs, inputs.size() - scanned_count));
    return;
  }
  std::vector<Value*> scanned(inputs.end() - scanned_count, inputs.end());
  inputs.resize(inputs.size() - scanned.size());
  const std::vector<int64_t> input_axes = entries(op, "scan_input_axes", scanned.size());
  for (size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] = move_axis(b, scanned[i], op.axis(input_axes[i], scanned[i]->rank()), 0);
  }
  LoopResults results =
      scan(op, inputs, scanned, entries(op, "scan_input_directions", scanned.size()));
  const std::vector<int64_t> axes = entries(op, "scan_output_axes", results.stacked.size());
  const std::vector<int64_t> backwards = entries(op, "scan_output_directions", axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    Value*& stack = results.stacked[i];
    stack = move_axis(b, backwards[i] != 0 ? reversed(b, stack) : stack, 0,
                      op.axis(axes[i], stack->rank()));
  }
  set_outputs(op, results);
}

constexpr OpDef kOperators[] = {
    {"If", lower_if, 1, "then_branch else_branch"},
    {"Loop", lower_loop, kAnyNumber, "body"},
    {"Scan", lower_scan, kAnyNumber,
     "body num_scan_inputs directions scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions"},
};

}  // namespace

std::span<const OpDef> subgraphs_operators() { return kOperators; }

}  // namespace om2
