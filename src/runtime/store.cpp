#include "runtime/store.h"

#include <pthread.h>

namespace om2::runtime {
namespace {

constinit std::mutex mutex;

void unlock() { mutex.unlock(); }

[[maybe_unused]] const int kForkHandler = pthread_atfork([] { mutex.lock(); }, unlock, unlock);

}  // namespace

std::mutex& store_mutex() { return mutex; }

}  // namespace om2::runtime
