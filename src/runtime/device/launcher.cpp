#include "runtime/device/launcher.h"

#include <algorithm>

namespace om2::runtime {
namespace {

// A replay costs about as much as two launches.
constexpr uint32_t kShortestRecorded = 3;
constexpr size_t kSightingsPerStretch = 16;

void sort_without_repeats(std::vector<uint32_t>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
}

}  // namespace

Launcher::Launcher(const Program& program, const om2_frame& frame, DeviceQueue& queue)
    : program_(program),
      tables_(*program.tables),
      frame_(frame),
      queue_(queue),
      segments_(tables_.segment_count) {
  for (const om2_buffer& buffer : std::span(tables_.buffers, tables_.buffer_count)) {
    unsteady_.push_back(buffer.kind == OM2_BUFFER_INPUT || buffer.kind == OM2_BUFFER_VARIABLE);
  }
  for (const om2_task& task : std::span(tables_.tasks, tables_.task_count)) {
    operands_.resize(std::max<size_t>(operands_.size(), task.first_operand + task.operand_count));
    scalars_.resize(std::max<size_t>(scalars_.size(), task.first_scalar + task.scalar_count));
  }
}

void Launcher::note_unsteady(uint32_t buffer) noexcept {
  if (unsteady_[buffer]) return;
  unsteady_[buffer] = true;
  for (Segment& segment : segments_) {
    segment.needs_cut |= std::ranges::any_of(segment.stretches, [&](const Stretch& stretch) {
      return std::ranges::binary_search(stretch.buffers, buffer);
    });
  }
}

void Launcher::launch_segment(uint32_t segment, Checkpoint& checkpoint, Team& team) {
  auto& [stretches, needs_cut] = segments_[segment];
  if (needs_cut) {
    if (!stretches.empty()) queue_.wait();  // Their recordings may be at work.
    stretches = cut(tables_.segments[segment]);
    needs_cut = false;
  }
  for (Stretch& stretch : stretches) {
    Sighting* seen = stretch.is_steady ? recognise(stretch) : nullptr;
    if (seen != nullptr && !seen->was_recorded) record(stretch, *seen);
    if (seen != nullptr && seen->recording) {
      checkpoint.pass(team);
      queue_.replay(*seen->recording);
      continue;
    }
    for (uint32_t task = stretch.begin; task < stretch.end; ++task) {
      checkpoint.pass(team);
      queue_.launch(launch_of(task));
    }
    if (stretch.is_steady && seen == nullptr) remember(stretch);
  }
}

std::span<const om2_operand> Launcher::operands_of(uint32_t task) const {
  return {tables_.operands + tables_.tasks[task].first_operand, tables_.tasks[task].operand_count};
}

std::span<const uint32_t> Launcher::scalar_slots_of(uint32_t task) const {
  const om2_task& row = tables_.tasks[task];
  return {tables_.scalar_slots + row.first_scalar, row.scalar_count};
}

bool Launcher::is_steady(uint32_t task) const {
  return std::ranges::none_of(
      operands_of(task), [&](const om2_operand& operand) { return unsteady_[operand.buffer]; });
}

std::vector<Launcher::Stretch> Launcher::cut(const om2_segment& segment) const {
  std::vector<Stretch> stretches;
  for (uint32_t task = segment.first_task; task < segment.first_task + segment.task_count; ++task) {
    const bool steady = is_steady(task);
    if (stretches.empty() || stretches.back().is_steady != steady) {
      stretches.push_back({task, task, steady});
    }
    ++stretches.back().end;
  }
  for (Stretch& stretch : stretches) {
    if (stretch.end - stretch.begin < kShortestRecorded) stretch.is_steady = false;
    if (stretch.is_steady) list_what_changes(stretch);
  }
  return stretches;
}

void Launcher::list_what_changes(Stretch& stretch) const {
  for (uint32_t task = stretch.begin; task < stretch.end; ++task) {
    for (const auto& [buffer, offset_slot] : operands_of(task)) {
      if (tables_.buffers[buffer].kind != OM2_BUFFER_WEIGHT) stretch.buffers.push_back(buffer);
      stretch.slots.push_back(offset_slot);
    }
    std::ranges::copy(scalar_slots_of(task), std::back_inserter(stretch.slots));
  }
  std::erase_if(stretch.slots, [&](uint32_t slot) { return slot < tables_.constant_slot_count; });
  sort_without_repeats(stretch.buffers);
  sort_without_repeats(stretch.slots);
}

DeviceLaunch Launcher::launch_of(uint32_t task) {
  const om2_task& row = tables_.tasks[task];
  const std::span operands(operands_.data() + row.first_operand, row.operand_count);
  const std::span scalars(scalars_.data() + row.first_scalar, row.scalar_count);
  std::ranges::transform(operands_of(task), operands.begin(), [&](const om2_operand& operand) {
    return static_cast<std::byte*>(frame_.addresses[operand.buffer]) +
           frame_.slots[operand.offset_slot];
  });
  std::ranges::transform(scalar_slots_of(task), scalars.begin(),
                         [&](uint32_t slot) { return frame_.slots[slot]; });
  return {program_.device_kernels[row.kernel].get(), task, operands, scalars};
}

Launcher::Sighting* Launcher::recognise(Stretch& stretch) {
  key_.clear();
  for (const uint32_t slot : stretch.slots) key_.push_back(frame_.slots[slot]);
  for (const uint32_t buffer : stretch.buffers) {
    key_.push_back(reinterpret_cast<intptr_t>(frame_.addresses[buffer]));
  }
  std::vector<Sighting>& sightings = stretch.sightings;
  const auto found = std::ranges::find(sightings, key_, &Sighting::key);
  if (found == sightings.end()) return nullptr;
  std::rotate(sightings.begin(), found, found + 1);
  return &sightings.front();
}

void Launcher::remember(Stretch& stretch) {
  std::vector<Sighting>& sightings = stretch.sightings;
  if (sightings.size() < kSightingsPerStretch) sightings.emplace_back();
  Sighting& oldest = sightings.back();
  if (oldest.recording) queue_.wait();  // It may be at work.
  oldest.recording.reset();
  oldest.was_recorded = false;
  oldest.key = key_;
  std::rotate(sightings.begin(), sightings.end() - 1, sightings.end());
}

void Launcher::record(const Stretch& stretch, Sighting& sighting) {
  std::vector<DeviceLaunch> launches;
  launches.reserve(stretch.end - stretch.begin);
  for (uint32_t task = stretch.begin; task < stretch.end; ++task) {
    launches.push_back(launch_of(task));
  }
  sighting.recording = queue_.record(launches);
  sighting.was_recorded = true;
}

}  // namespace om2::runtime
