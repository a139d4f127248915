// How the runtime's own threads start, sleep and wake.
#pragma once

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <mutex>

namespace om2::runtime {

using Deadline = std::chrono::steady_clock::time_point;
constexpr Deadline kNever = Deadline::max();

/// False if the word still holds `value` at the deadline. Not std::atomic::wait, which spins by
/// rules of its own and keeps state that a fork would copy.
bool sleep_while(std::atomic<uint32_t>& word, uint32_t value, Deadline deadline = kNever);
void wake(std::atomic<uint32_t>& word);

/// A condition variable that still works in the child of a fork, where its sleepers are gone. Hold
/// the lock for both methods.
class Condition {
 public:
  /// Whether `holds` came true before the deadline.
  template <class Predicate>
  bool wait(std::unique_lock<std::mutex>& lock, Deadline deadline, const Predicate& holds) {
    while (!holds()) {
      if (!sleep(lock, deadline)) return holds();
    }
    return true;
  }
  void notify();

 private:
  bool sleep(std::unique_lock<std::mutex>& lock, Deadline deadline);

  std::atomic<uint32_t> changes_ = 0;
  int sleepers_ = 0;
};

/// A mutex that is held for too long for a fork to wait for it.
class ForkAwareMutex {
 public:
  /// False, where another mutex would hang, if it was held when this process was forked.
  [[nodiscard]] bool lock();
  void unlock();

 private:
  std::atomic<uint32_t> holder_ = 0;  // The generation of the holder's process.
  std::atomic<int> sleepers_ = 0;
};

/// Threads started meanwhile leave the application's signals to its own threads. Faults stay
/// unblocked, for its crash handlers.
class SignalsBlocked {
 public:
  SignalsBlocked();
  ~SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t saved_{};
};

}  // namespace om2::runtime
