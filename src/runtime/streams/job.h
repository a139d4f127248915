#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "base/error.h"
#include "runtime/steering.h"
#include "runtime/waiting.h"

namespace om2::runtime {

/// An Error, kept for whichever threads ask for it.
struct Failure {
  Fault fault;
  std::string cause, remedy;

  Error error() const { return {fault, cause, remedy}; }
};
/// Null for success.
using Outcome = std::shared_ptr<const Failure>;

/// What a job does, with all that it keeps alive meanwhile. It is done and destroyed unlocked.
class Work {
 public:
  virtual ~Work() = default;
  /// `earlier` is the failure that the stream remembers.
  virtual Outcome perform(const Steering& steering, const Outcome& earlier) noexcept = 0;
};

/// Takes the one lock that guards all streams, jobs and events. It is held only to pass work on.
std::unique_lock<std::mutex> lock_streams();

/// An entry in a stream's queue. The stream's thread moves it along, and others wait for it.
class Job {
 public:
  enum class Kind : uint8_t {
    kRun,
    kCall,
    kRecord,  // Ends at once, with the failure that the stream remembers.
    kAwait,   // Ends when `awaited` does, and as it does.
  };
  enum class State : uint8_t { kQueued, kRunning, kEnded };

  Job(Kind kind, std::unique_ptr<Work> work) : kind_(kind), work_(std::move(work)) {}
  /// A kAwait.
  explicit Job(std::shared_ptr<Job> awaited) : kind_(Kind::kAwait), awaited_(std::move(awaited)) {}

  State state() const;
  /// Throws the job's failure, or Fault::kTimeout.
  void wait(Deadline deadline);
  /// Does nothing to a call or a record, on which others may rely.
  void cancel();
  /// Once it has ended.
  std::chrono::steady_clock::time_point end_time() const { return end_time_; }

 private:
  friend class Stream;
  using Lock = std::unique_lock<std::mutex>;

  // These need the lock.
  /// Gives the work that will now never be done, to be destroyed unlocked.
  [[nodiscard]] std::unique_ptr<Work> drop();
  /// Cancels a job of any kind, and leaves it its work.
  void stop();
  void take_turn(Lock& lock, const Outcome& earlier);
  void end(Outcome outcome);
  /// In the child of a fork.
  void orphan();
  /// Waits for `flag`, which is `ended_` or `left_queue_`.
  void wait_until(Lock& lock, const bool& flag, Deadline deadline);

  /// The stream that this thread serves, if any.
  static thread_local const void* served_stream;

  const Kind kind_;
  std::unique_ptr<Work> work_;
  std::shared_ptr<Job> awaited_;
  const void* stream_ = nullptr;
  Steering steering_;

  Condition changed_;
  bool started_ = false;
  bool ended_ = false;
  bool left_queue_ = false;  // A cancelled job ends at once, but leaves only in its turn.
  Outcome outcome_;
  std::chrono::steady_clock::time_point end_time_;
};

}  // namespace om2::runtime
