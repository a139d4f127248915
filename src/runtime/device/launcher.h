#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "device/device.h"
#include "om2/program_abi.h"
#include "runtime/program.h"
#include "runtime/steering.h"

namespace om2::runtime {

/// Puts a workspace's tasks on its queue, as recordings where that pays.
///
/// A task is steady if it touches no input, output or variable, since only those move from run to
/// run. A stretch of steady tasks is launched one by one the first time that it has some addresses
/// and scalars, recorded the second time, and replayed from then on.
class Launcher {
 public:
  Launcher(const Program& program, const om2_frame& frame, DeviceQueue& queue);

  /// The held buffer points at an output or a variable.
  void note_unsteady(uint32_t buffer) noexcept;
  void note_share(uint32_t buffer, uint32_t source) noexcept {
    if (unsteady_[source]) note_unsteady(buffer);
  }

  /// Passes the checkpoint before each launch or replay.
  void launch_segment(uint32_t segment, Checkpoint& checkpoint, Team& team);
  /// As DeviceQueue::time.
  double time(uint32_t task) { return queue_.time(launch_of(task)); }

 private:
  /// The values of a stretch's `buffers` and `slots`.
  using Key = std::vector<int64_t>;

  struct Sighting {
    Key key;
    bool was_recorded = false;
    std::unique_ptr<DeviceRecording> recording;  // Stays null if the queue could not record it.
  };

  /// Neighbouring tasks. The lists are for a steady one.
  struct Stretch {
    uint32_t begin, end;
    bool is_steady;
    std::vector<uint32_t> buffers, slots;  // All that its launches depend on and that can change.
    std::vector<Sighting> sightings;       // The latest first.
  };

  struct Segment {
    std::vector<Stretch> stretches;
    bool needs_cut = true;
  };

  std::span<const om2_operand> operands_of(uint32_t task) const;
  std::span<const uint32_t> scalar_slots_of(uint32_t task) const;
  bool is_steady(uint32_t task) const;
  std::vector<Stretch> cut(const om2_segment& segment) const;
  void list_what_changes(Stretch& stretch) const;

  /// Valid until the same task's next.
  DeviceLaunch launch_of(uint32_t task);
  /// Sets key_. Null if the stretch has not had it lately.
  Sighting* recognise(Stretch& stretch);
  void remember(Stretch& stretch);
  void record(const Stretch& stretch, Sighting& sighting);

  const Program& program_;
  const om2_program& tables_;
  const om2_frame& frame_;
  DeviceQueue& queue_;
  std::vector<bool> unsteady_;  // By buffer. Once, is for ever.
  std::vector<Segment> segments_;
  std::vector<void*> operands_;  // Row by row as in the tables, like the next.
  std::vector<int64_t> scalars_;
  Key key_;
};

}  // namespace om2::runtime
