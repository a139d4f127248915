// What a task does, in the terms of a profile.
#pragma once

#include <string>

#include "compiler/describe/formula_writer.h"
#include "compiler/plan/plan.h"

namespace om2 {

/// What tells the task from others of its kind; may be empty.
std::string algorithm_of(const Task& task);

/// Floating-point operations, with an elementary function as one and a multiply-add as two. A
/// convolution counts as if computed the plain way, so that algorithms can be compared.
FormulaId flops_of(const Task& task, FormulaWriter& formulas);

/// The elements that `value` has in memory: a broadcast axis adds none.
FormulaId stored_elements(const Value* value, const Plan& plan, FormulaWriter& formulas);

/// The least that the task must read and write.
FormulaId bytes_moved_by(const Task& task, const Plan& plan, FormulaWriter& formulas);

bool makes_masks(const Task& task);

}  // namespace om2
