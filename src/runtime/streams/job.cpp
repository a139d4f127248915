#include "runtime/streams/job.h"

#include <utility>

namespace om2::runtime {
namespace {

// Never destroyed, since threads use them while the process exits.
const Outcome& kDropped = *new Outcome(new Failure{
    Fault::kCancelled, "the queued work was cancelled", "queue it again if you want it done"});
const Outcome& kOrphaned = *new Outcome(
    new Failure{Fault::kCancelled, "the work was queued before a fork, and is the parent's to do",
                "wait for the stream before you fork, or queue the work again in the child"});

}  // namespace

thread_local const void* Job::served_stream = nullptr;

std::unique_lock<std::mutex> lock_streams() {
  constinit static std::mutex mutex;
  return std::unique_lock(mutex);
}

Job::State Job::state() const {
  const Lock lock = lock_streams();
  if (ended_) return State::kEnded;
  return started_ ? State::kRunning : State::kQueued;
}

void Job::wait(Deadline deadline) {
  Lock lock = lock_streams();
  wait_until(lock, ended_, deadline);
  if (outcome_) throw outcome_->error();
}

void Job::cancel() {
  Lock lock = lock_streams();
  const std::unique_ptr<Work> dropped = drop();
  lock.unlock();
}

std::unique_ptr<Work> Job::drop() {
  if (kind_ == Kind::kCall || kind_ == Kind::kRecord) return nullptr;
  stop();
  return std::move(work_);
}

void Job::stop() {
  steering_.cancelled = true;
  if (awaited_) awaited_->changed_.notify();
  if (!started_ && !ended_) end(kDropped);
}

void Job::take_turn(Lock& lock, const Outcome& earlier) {
  if (ended_) return;
  started_ = true;
  if (kind_ == Kind::kRecord) return end(earlier);
  if (kind_ == Kind::kAwait) {
    awaited_->changed_.wait(lock, kNever, [&] { return awaited_->ended_ || steering_.cancelled; });
    return end(awaited_->ended_ ? awaited_->outcome_ : kDropped);
  }
  std::unique_ptr<Work> work = std::move(work_);
  lock.unlock();
  Outcome outcome = work->perform(steering_, earlier);
  work.reset();  // So that whoever has waited holds the last reference to the model.
  lock.lock();
  if (!ended_) end(std::move(outcome));
}

void Job::end(Outcome outcome) {
  ended_ = true;
  outcome_ = std::move(outcome);
  end_time_ = std::chrono::steady_clock::now();
  changed_.notify();
}

void Job::orphan() {
  if (!ended_) end(kOrphaned);
  left_queue_ = true;
}

void Job::wait_until(Lock& lock, const bool& flag, Deadline deadline) {
  if (!flag && stream_ == served_stream) {
    throw Error(Fault::kArgument, "a stream's own work waits for that stream, which would hang",
                "wait from another thread, or queue a callback");
  }
  if (!changed_.wait(lock, deadline, [&] { return flag; })) {
    throw Error(Fault::kTimeout, "the time ran out before the work ended",
                "wait again, or cancel the work");
  }
}

}  // namespace om2::runtime
