#include "runtime/streams/stream.h"

#include <fmt/core.h>
#include <pthread.h>

#include <cstdlib>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/usable_cpus.h"

namespace om2::runtime {
namespace {

using namespace std::chrono_literals;
using Lock = std::unique_lock<std::mutex>;

// A callback that never returns must not keep the process from exiting.
constexpr auto kPatienceAtExit = 2s;

}  // namespace

/// Never destroyed, since threads use it while the process exits.
struct Stream::Process {
  Process() {
    pthread_atfork([] { held_for_fork = lock_streams().release(); },
                   [] { held_for_fork->unlock(); }, after_fork_in_child);
  }

  static inline std::mutex* held_for_fork = nullptr;

  const std::shared_ptr<Stream> default_stream = std::make_shared<Stream>(om2_stream_options{});
  std::vector<std::shared_ptr<Stream>> served;  // The streams that have a thread.
  /// Their work is never destroyed: what it holds may be gone at exit, or locked after a fork.
  std::vector<std::shared_ptr<Job>> abandoned;
  bool watching_exit = false;
  bool exiting = false;
};

Stream::Process& Stream::process = *new Process;

Stream::Stream(const om2_stream_options& options)
    : priority_(options.priority), stops_on_failure_(options.stop_on_failure != 0) {
  if (priority_ >= -kHighestPriority && priority_ <= kHighestPriority) return;
  throw Error(Fault::kArgument, fmt::format("a stream's priority is {}", priority_),
              fmt::format("give one from {} to {}", -kHighestPriority, kHighestPriority));
}

Stream& Stream::process_default() { return *process.default_stream; }

void Stream::submit(const std::shared_ptr<Job>& job) {
  job->stream_ = this;
  job->steering_.priority = priority_;
  const Lock lock = lock_streams();
  if (process.exiting) {
    throw Error(Fault::kCancelled, "the process is exiting, so its streams take no more work",
                "use om2_run, or queue the work earlier");
  }
  if (!served_) start_thread();
  queue_.push_back(job);
  changed_.notify();
}

void Stream::wait(Deadline deadline) {
  Lock lock = lock_streams();
  if (!queue_.empty()) {
    const std::shared_ptr<Job> last = queue_.back();
    last->wait_until(lock, last->left_queue_, deadline);
  }
  if (failure_) throw std::exchange(failure_, nullptr)->error();
}

bool Stream::idle() const {
  const Lock lock = lock_streams();
  return queue_.empty();
}

void Stream::cancel() {
  std::vector<std::unique_ptr<Work>> dropped;  // Destroyed after the lock.
  const Lock lock = lock_streams();
  dropped.reserve(queue_.size());
  for (const std::shared_ptr<Job>& job : queue_) dropped.push_back(job->drop());
}

void Stream::close() {
  const Lock lock = lock_streams();
  closed_ = true;
  changed_.notify();
}

void Stream::start_thread() {
  // As late as can be, so as to come before the destructors of the statics that runs may use.
  if (!process.watching_exit) process.watching_exit = std::atexit(before_exit) == 0;
  process.served.push_back(shared_from_this());
  try {
    const SignalsBlocked blocked;
    std::thread([self = shared_from_this()] { self->serve(); }).detach();
  } catch (const std::exception& error) {
    process.served.pop_back();
    throw Error(Fault::kMemory, fmt::format("cannot start a stream's thread: {}", error.what()),
                "use fewer streams, or raise the limit on threads");
  }
  served_ = true;
}

void Stream::serve() {
  pthread_setname_np(pthread_self(), "om2-stream");
  adopt_process_affinity();
  Job::served_stream = this;
  Lock lock = lock_streams();
  for (;;) {
    changed_.wait(lock, kNever, [&] { return closed_ || !queue_.empty(); });
    if (queue_.empty()) break;
    const std::shared_ptr<Job> job = queue_.front();
    job->take_turn(lock, Outcome(failure_));
    if (Job::served_stream == nullptr) return;  // The job has forked, and this is the child.
    remember(job->outcome_);
    queue_.pop_front();
    job->left_queue_ = true;
    job->changed_.notify();
  }
  std::erase(process.served, shared_from_this());
}

/// A cancel, which the caller knows of, must not hide a real error.
void Stream::remember(const Outcome& outcome) {
  if (outcome && (!failure_ || failure_->fault == Fault::kCancelled)) failure_ = outcome;
}

void Stream::before_exit() {
  Lock lock = lock_streams();
  process.exiting = true;
  const std::vector<std::shared_ptr<Stream>> streams = process.served;
  for (const std::shared_ptr<Stream>& stream : streams) {
    for (const std::shared_ptr<Job>& job : stream->queue_) {
      job->stop();
      process.abandoned.push_back(job);
    }
  }
  const Deadline deadline = std::chrono::steady_clock::now() + kPatienceAtExit;
  for (const std::shared_ptr<Stream>& stream : streams) {
    if (stream->queue_.empty() || stream.get() == Job::served_stream) continue;
    const std::shared_ptr<Job> last = stream->queue_.back();
    last->changed_.wait(lock, deadline, [&] { return last->left_queue_; });
  }
}

/// The child has none of the threads. It fails what they had to do, and starts its own when needed.
void Stream::after_fork_in_child() {
  for (const std::shared_ptr<Stream>& stream : process.served) {
    for (const std::shared_ptr<Job>& job : stream->queue_) {
      job->orphan();
      stream->remember(job->outcome_);
      process.abandoned.push_back(job);
    }
    stream->queue_.clear();
    stream->served_ = false;
  }
  process.served.clear();
  Job::served_stream = nullptr;
  Process::held_for_fork->unlock();
}

}  // namespace om2::runtime
