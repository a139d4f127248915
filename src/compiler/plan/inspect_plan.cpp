#include <fmt/core.h>

#include "base/error.h"
#include "compiler/plan/plan.h"
#include "compiler/plan/products.h"

namespace om2 {
namespace {

void check_procedure(const Plan& plan, const Procedure& procedure, std::vector<bool>& alive) {
  const auto fill = [&](const Transfer& transfer) {
    for (const auto& [buffer, source] : transfer.shares) alive[buffer] = true;
  };
  for (const Stage& stage : procedure) {
    for (const int buffer : stage.allocations) alive[buffer] = true;
    const int end = stage.first_task + stage.task_count;
    for (int task = stage.first_task; task < end; ++task) {
      for (const Value* value : values_used_by(plan.tasks[task])) {
        const int id = plan.storage.at(value).buffer;
        const Buffer& buffer = plan.buffers[id];
        const bool covered = stage.first_task <= buffer.first_task && buffer.first_task <= task &&
                             task <= buffer.last_task && buffer.last_task < end;
        require_invariant(buffer.kind == Buffer::Kind::kLocal  ? covered
                          : buffer.kind == Buffer::Kind::kHeld ? alive[id]
                                                               : buffer.index >= 0,
                          "the plan uses a buffer outside its lifetime");
      }
    }
    if (const auto* transfer = std::get_if<Transfer>(&stage.end)) fill(*transfer);
    if (const auto* choice = std::get_if<IfStep>(&stage.end)) {
      for (const Procedure& branch : choice->branches) check_procedure(plan, branch, alive);
    }
    if (const auto* loop = std::get_if<LoopStep>(&stage.end)) {
      fill(loop->enter);
      for (const int stack : loop->stacks) alive[stack] = true;
      check_procedure(plan, loop->body, alive);
    }
    for (const int buffer : stage.releases) alive[buffer] = false;
  }
}

}  // namespace

void check_plan(const Plan& plan) {
  std::vector<bool> alive(plan.buffers.size());
  check_procedure(plan, plan.main, alive);
}

std::string to_string(const Plan& plan) {
  constexpr const char* kKinds[] = {"input", "weight", "local", "held", "variable"};
  std::string text;
  for (const Task& task : plan.tasks) {
    text += fmt::format("task {}: {}{}{}\n", &task - plan.tasks.data(), kind_of(*task.node),
                        task.algorithm == Algorithm::kPlain ? "" : " ", name_of(task.algorithm));
    for (const Value* value : values_used_by(task)) {
      const Storage& storage = plan.storage.at(value);
      text += fmt::format("  %{}: {} in {} buffer {} at {}, strides {}\n", value->id,
                          to_string(value->shape),
                          kKinds[static_cast<int>(plan.buffers[storage.buffer].kind)],
                          storage.buffer, to_string(storage.offset), to_string(storage.strides));
    }
  }
  return text;
}

}  // namespace om2
