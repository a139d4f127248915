// Chooses the kernel for a matmul, convolution or attention, brings its inputs into the form that
// the kernel needs, and adds the task.
#pragma once

#include "compiler/plan/schedule.h"

namespace om2 {

/// Empty for kPlain.
std::string_view name_of(Algorithm algorithm);

void schedule_matmul(const Node& node, Schedule& schedule);
void schedule_conv(const Node& node, Schedule& schedule);
void schedule_attention(const Node& node, Schedule& schedule);

/// The axes of a convolution's input or output that count its pixels.
std::vector<size_t> pixel_axes(size_t rank);

/// Whether a convolution is a matmul of its pixels.
bool is_pointwise(const Node& node, const Storage& input);

}  // namespace om2
