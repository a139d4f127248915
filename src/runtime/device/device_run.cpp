#include "runtime/device/device_run.h"

#include <fmt/core.h>

#include "base/error.h"
#include "runtime/run_errors.h"

namespace om2::runtime {

DeviceRun::DeviceRun(const Program& program, const om2_frame& frame)
    : program_(program),
      queue_(program.device->device.new_queue()),
      empty_(Memory::on(program.device, kAlignment)),
      site_{program.device, queue_.get(), empty_.data()},
      staging_(*program.interface, site_),
      launcher_(program, frame, *queue_) {
  program.device->device.copy(empty_.data(), nothing(), kAlignment);
}

void DeviceRun::begin(void* stream) {
  queue_->begin(stream);
  staging_.begin_run();
}

void DeviceRun::check_failure() const {
  if (const auto failure = queue_->failure()) {
    throw_task_failed(program_, failure->task, failure->reason);
  }
}

void DeviceRun::wait() {
  queue_->wait();
  check_failure();
}

void refuse_workspace(const Program& program) {
  throw Error(Fault::kUnsupported,
              fmt::format("'{}' is loaded on {}, where a run cannot use a workspace of yours",
                          program.archive.name(), program.device->device.name()),
              "run it without one: the model keeps its own, in the GPU's memory");
}

void refuse_device_options(const Program& program) {
  throw Error(Fault::kArgument,
              fmt::format("'{}' is loaded on the CPU, so a run takes neither cuda_stream nor "
                          "result_on_device",
                          program.archive.name()),
              "leave them out, or load the model on the device cuda");
}

}  // namespace om2::runtime
