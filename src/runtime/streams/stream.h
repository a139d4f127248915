#pragma once

#include <deque>
#include <memory>

#include "om2/stream.h"
#include "runtime/streams/job.h"

namespace om2::runtime {

/// A queue of jobs and the thread that does them in order. The thread starts with the first job,
/// sleeps when there is none, and keeps the stream alive until it is closed and empty. Methods are
/// as the functions of om2/stream.h.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  /// Use make_shared.
  explicit Stream(const om2_stream_options& options);

  static Stream& process_default();

  bool stops_on_failure() const { return stops_on_failure_; }

  void submit(const std::shared_ptr<Job>& job);
  void wait(Deadline deadline);
  bool idle() const;
  void cancel();
  void close();

 private:
  struct Process;

  void start_thread();
  void serve();
  void remember(const Outcome& outcome);

  static void before_exit();
  static void after_fork_in_child();

  static Process& process;

  const int priority_;
  const bool stops_on_failure_;

  Condition changed_;
  std::deque<std::shared_ptr<Job>> queue_;  // The job under way is still at its front.
  Outcome failure_;
  bool served_ = false;
  bool closed_ = false;
};

}  // namespace om2::runtime
