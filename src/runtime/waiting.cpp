#include "runtime/waiting.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace om2::runtime {
namespace {

uint32_t generation = 1;  // One more than the parent's.

[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { ++generation; });

}  // namespace

bool sleep_while(std::atomic<uint32_t>& word, uint32_t value, Deadline deadline) {
  while (word.load(std::memory_order_acquire) == value) {
    const std::chrono::nanoseconds left = deadline - std::chrono::steady_clock::now();
    if (left.count() <= 0) return false;
    const timespec timeout = {left.count() / std::nano::den, left.count() % std::nano::den};
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, deadline == kNever ? nullptr : &timeout);
  }
  return true;
}

void wake(std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT32_MAX); }

void Condition::notify() {
  ++changes_;
  if (sleepers_ > 0) wake(changes_);
}

bool Condition::sleep(std::unique_lock<std::mutex>& lock, Deadline deadline) {
  const uint32_t seen = changes_;
  ++sleepers_;
  lock.unlock();
  const bool woken = sleep_while(changes_, seen, deadline);
  lock.lock();
  --sleepers_;
  return woken;
}

bool ForkAwareMutex::lock() {
  for (uint32_t holder = 0; !holder_.compare_exchange_strong(holder, generation); holder = 0) {
    if (holder != generation) return false;
    ++sleepers_;
    sleep_while(holder_, holder);
    --sleepers_;
  }
  return true;
}

void ForkAwareMutex::unlock() {
  holder_ = 0;
  if (sleepers_ > 0) wake(holder_);
}

SignalsBlocked::SignalsBlocked() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, signal);
  pthread_sigmask(SIG_SETMASK, &blocked, &saved_);
}

SignalsBlocked::~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

}  // namespace om2::runtime
