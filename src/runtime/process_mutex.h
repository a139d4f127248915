#pragma once

#include <pthread.h>

#include <mutex>

namespace om2::runtime {

/// The mutex for the process's one `Guarded`. It is held across a fork, so that the child finds
/// that whole and unlocked. No other of these may be taken while it is held.
template <class Guarded>
class ProcessMutex {
 public:
  static std::mutex& get() {
    static_cast<void>(kForkHandler);  // A template's member exists only if it is used.
    return mutex_;
  }

 private:
  static void lock() { mutex_.lock(); }
  static void unlock() { mutex_.unlock(); }

  static inline constinit std::mutex mutex_;
  static inline const int kForkHandler = pthread_atfork(lock, unlock, unlock);
};

}  // namespace om2::runtime
