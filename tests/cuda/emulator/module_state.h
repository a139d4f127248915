// What the emulator and a module of kernels share. The module exports it as om2_emulated_state.
#pragma once

namespace om2::emulator {

/// What a thread shows to the rest of its warp.
union LaneData {
  unsigned bits;
  unsigned short row[8];
  struct {
    float a[8], b[4];
  } fragments;
};

struct ModuleState {
  char* shared_begin;
  char* shared_end;
  int thread;
  long block, blocks;
  void (*meet_block)();
  /// Gives what each lane passed. It lasts until this thread's next meeting.
  const LaneData* (*meet_warp)(const LaneData& mine);
};

}  // namespace om2::emulator
