// Operations on sequences, listed or packed. Positions count from the end if negative, and are
// checked.
#pragma once

#include "compiler/lower/datum.h"

namespace om2 {

Dim length_of(const Datum& sequence);
Value* sequence_at(Builder& b, const Datum& sequence, const Dim& position);
Datum sequence_insert(Builder& b, const Datum& sequence, const Dim& position, Value* element);
Datum sequence_erase(Builder& b, const Datum& sequence, const Dim& position);

/// The elements joined along an axis that they have, or along a new one.
Value* sequence_concat(Builder& b, const Datum& sequence, size_t axis, bool new_axis);
/// `x` cut along an axis into pieces of `size`, which is positive; the last may be shorter. The
/// pieces lack the axis unless `keep_axis`, for which their size must be 1.
Datum sequence_split(Builder& b, Value* x, size_t axis, const Dim& size, bool keep_axis);

}  // namespace om2
