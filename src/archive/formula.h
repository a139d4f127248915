#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace om2 {

/// A position in a list of formulas.
using FormulaId = uint32_t;

/// One step of the arithmetic on extents that the host program does, in a form that tools can
/// follow without running it. Its arguments come before it in the list.
struct Formula {
  enum class Op : uint8_t {
    kNumber,
    kUnknown,
    kExtent,  // Of input `number` along the axis that its argument gives. Variables follow inputs.
    kSlot,    // The frame's slot `number`. Its argument foresees what a run will put there.
    kAdd,
    kMultiply,
    kFloorDiv,
    kMin,
    kMax,
    kLess,
    kEqual,
    kSelect,
  };
  Op op = Op::kNumber;
  int64_t number = 0;
  std::vector<FormulaId> args;

  friend auto operator<=>(const Formula&, const Formula&) = default;
};

/// Whether each formula has the arguments that it needs, and they come before it.
bool are_well_formed(std::span<const Formula> formulas);

/// The value of each formula in a run. Results stop at the ends of int64, and nothing traps, since
/// the slots of a branch that was not taken hold anything.
std::vector<int64_t> evaluate_in_run(std::span<const Formula> formulas,
                                     const std::function<int64_t(int64_t slot)>& read_slot);

/// The value of each formula that follows from the shapes of the host program's inputs alone.
std::vector<std::optional<int64_t>> foresee(std::span<const Formula> formulas,
                                            std::span<const std::vector<int64_t>> input_shapes);

}  // namespace om2
