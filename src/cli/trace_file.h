// The Trace Event Format, which Perfetto and chrome://tracing open.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/report.h"
#include "om2/trace.h"

namespace om2::cli {

/// What each thread did in one run.
struct Timeline {
  struct Slice {
    int64_t task;
    om2_thread_span span;  // Without blocks for the task as a whole.
  };

  void add(const om2_task_record& record);

  int64_t start_ns = 0;
  int64_t end_ns = 0;
  std::vector<Slice> slices;
};

/// The file also holds the report, under "profile", so that `inspect` can take either.
void write_trace(const std::string& path, const Timeline& timeline, const ProfileReport& report);

}  // namespace om2::cli
