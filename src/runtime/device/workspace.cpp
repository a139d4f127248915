// The part of Workspace that serves a model on a device.
#include "runtime/workspace.h"

#include <utility>

#include "runtime/device/device_run.h"
#include "runtime/trace/run_trace.h"

namespace om2::runtime {

void Workspace::provide_device_frame() {
  run_segment = [](om2_frame* frame, uint32_t segment) {
    return of(frame).placing([&] { of(frame).run_tasks_on_device(segment); });
  };
  allocate_output = [](om2_frame* frame, uint32_t buffer, uint32_t output, const int64_t* shape) {
    Workspace& self = of(frame);
    self.device_->launcher().note_unsteady(buffer);
    return self.guarded([&] {
      self.outputs_.allocate(output, shape);
      if (self.purpose_ != Purpose::kCompute) return;
      self.held_.point(buffer, self.device_->staging().output(self.outputs_, output));
    });
  };
  share = [](om2_frame* frame, uint32_t buffer, uint32_t source) {
    of(frame).device_->launcher().note_share(buffer, source);
    of(frame).held_.share(buffer, source);
  };
  next_round = [](om2_frame* frame) {
    Workspace& self = of(frame);
    return self.guarded([&] {
      if (self.purpose_ == Purpose::kCompute) self.device_->check_failure();
      self.checkpoint_.pass(self.team_);
    });
  };
  write_variable = [](om2_frame* frame, uint32_t buffer, uint32_t variable, const int64_t* shape,
                      int32_t appends) {
    of(frame).device_->launcher().note_unsteady(buffer);
    return of(frame).point_at_variable(buffer, variable, shape, appends != 0);
  };
  read = [](om2_frame* frame, uint32_t buffer, int64_t first, int64_t count, int64_t* values) {
    Workspace& self = of(frame);
    return self.guarded([&] {
      self.site_.copy(values, static_cast<const int64_t*>(frame->addresses[buffer]) + first,
                      count * sizeof(int64_t));
      self.device_->wait();
    });
  };
}

int Workspace::run_on_device(const om2_run_options& options) {
  device_->begin(options.cuda_stream);
  int status = guarded([&] {
    for (const uint32_t buffer : input_buffers_) {
      addresses_[buffer] = device_->staging().input(inputs_, tables_.buffers[buffer].index);
    }
  });
  if (status == 0) status = run_program(options.tracer);
  if (status == 0) status = guarded([&] { device_->staging().deliver_outputs(); });
  // A kernel that fails now was launched before whatever the host has met since.
  const std::exception_ptr later = std::exchange(error_, nullptr);
  status |= guarded([&] { device_->wait(); });
  if (!error_) error_ = later;
  return status;
}

void Workspace::run_tasks_on_device(uint32_t segment) {
  locals_.place(segment, slots_.data(), addresses_.data());
  if (!tracing_) return device_->launcher().launch_segment(segment, checkpoint_, team_);
  const om2_segment& row = tables_.segments[segment];
  trace_->begin_segment();
  for (uint32_t task = row.first_task; task < row.first_task + row.task_count; ++task) {
    trace_->begin_task(task);
    checkpoint_.pass(team_);
    const double seconds = device_->launcher().time(task);
    device_->check_failure();
    trace_->end_task(seconds);
  }
}

}  // namespace om2::runtime
