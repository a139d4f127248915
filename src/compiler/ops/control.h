// Branches and loops over tensors, sequences and optionals.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/lower/datum.h"

namespace om2 {

/// What `side(true)` gives where the condition holds, and `side(false)` elsewhere. A side that
/// throws Fault::kModel can never run, and becomes a guard. Adds nothing if the ranks differ.
std::optional<std::vector<Datum>> choose(Builder& b, const Dim& condition,
                                         const std::function<std::vector<Datum>(bool)>& side);

/// What one pass of a loop gives, or the whole loop.
struct LoopResults {
  std::vector<Datum> carried;
  std::vector<Value*> stacked = {};  // Of the whole loop: those of each pass, on a new first axis.
  Dim go_on = 1;
};
using LoopBody = std::function<LoopResults(const Dim& pass, const std::vector<Datum>& carried)>;

/// Runs `body` at most `limit` times, while first `enter` and then `go_on` holds. The body is built
/// again for as long as it shows that more of what it carries may change from pass to pass.
LoopResults repeat(Builder& b, const Dim& limit, const Dim& enter,
                   const std::vector<Datum>& initial, const LoopBody& body);

/// Element `position` along `axis`, which the result lacks. It must be in range.
Value* element_along(Builder& b, Value* x, size_t axis, const Dim& position);

}  // namespace om2
