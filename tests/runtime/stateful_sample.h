#pragma once

#include "om2/session.hpp"
#include "runtime/sample.h"

namespace om2::test {

/// A Sample that takes only a, and whose state s becomes ((a + w) op s) + a.
struct StatefulSample : Sample {
  explicit StatefulSample(const std::string& middle_kernel = "add") : Sample(middle_kernel) {
    VariableInfo state{info.inputs.back()};
    state.name = "s";
    state.is_state = state.is_read = state.is_written = true;
    state.order = {0};
    state.zeros = {{.input = 0, .axis = 0}};
    info.variables = {state};
    info.variable_reads = {{0, {state.type, state.order}}};
    info.inputs.pop_back();
    info.outputs.clear();
    buffers[kB] = {OM2_BUFFER_VARIABLE, 0};
    run = [](om2_frame* frame) {
      const int64_t lengths[] = {frame->input_shapes[0][0], frame->variable_shapes[0][0]};
      if (lengths[0] != lengths[1]) return frame->fail(frame, 0, lengths, 2);
      frame->slots[kLengthSlot] = lengths[0];
      frame->slots[kBytesSlot] = lengths[0] * 8;
      if (frame->write_variable(frame, kY, 0, lengths, /*appends=*/0) != 0) return 1;
      return frame->run_segment(frame, 0);
    };
  }
};

}  // namespace om2::test
