#pragma once

#include <cstdint>
#include <memory>

#include "om2/program_abi.h"
#include "runtime/device/launcher.h"
#include "runtime/device/staging.h"
#include "runtime/program.h"
#include "runtime/site.h"

namespace om2::runtime {

/// What a workspace needs beyond its own to run on a device. Work is only queued, so whoever begins
/// a run must wait() before any of its memory goes.
class DeviceRun {
 public:
  DeviceRun(const Program& program, const om2_frame& frame);
  DeviceRun(const DeviceRun&) = delete;
  DeviceRun& operator=(const DeviceRun&) = delete;

  const Site& site() const { return site_; }
  Staging& staging() { return staging_; }
  Launcher& launcher() { return launcher_; }

  /// As DeviceQueue::begin.
  void begin(void* stream);
  /// Throws what the CPU would if a kernel has failed by now.
  void check_failure() const;
  /// Until the work is done; then as check_failure.
  void wait();

 private:
  const Program& program_;
  std::unique_ptr<DeviceQueue> queue_;
  Memory empty_;
  Site site_;
  Staging staging_;
  Launcher launcher_;
};

/// For a model on a GPU that is given, or asked about, a workspace of the caller's.
[[noreturn]] void refuse_workspace(const Program& program);
/// For a model on the CPU that is given the options of a GPU.
[[noreturn]] void refuse_device_options(const Program& program);

}  // namespace om2::runtime
