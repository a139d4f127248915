#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <thread>

#include "om2/stream.hpp"
#include "runtime/stateful_sample.h"

namespace om2::test {
namespace {

using testing::ElementsAre;

TEST(StreamSession, QueuedRunsKeepTheirSessionAlive) {
  StatefulSample sample;
  const Model model = sample.load();
  const Input a("a", {1, 1});
  const Stream stream;
  std::promise<void> freed;
  stream.call([&](om2_status) { freed.get_future().wait(); });
  for (int run = 0; run < 100; ++run) {
    stream.run(model, {a}, {.session = Session::open("queued").get()});
  }
  const Session session = Session::open("queued");
  freed.set_value();
  stream.wait();
  EXPECT_THAT(values_of(session.values("s")[0]), ElementsAre(200, 300));
}

TEST(StreamSession, ARunUnderWayHangsNoForkAndIsUndoneByCancel) {
  static std::atomic<bool> written;
  static int (*run_once)(om2_frame*);
  StatefulSample sample;
  written = false;
  run_once = sample.run;
  sample.run = [](om2_frame* frame) {  // Writes the state, then loops for ever if a[0] is 0.
    if (run_once(frame) != 0) return 1;
    if (*static_cast<const int64_t*>(frame->addresses[Sample::kA]) != 0) return 0;
    written = true;
    while (frame->next_round(frame) == 0) std::this_thread::yield();
    return 1;
  };
  const Model model = sample.load();
  const Input a("a", {1, 1}), endless("a", {0, 9});
  const Session session;
  const Stream stream;
  stream.run(model, {a}, {.session = session.get()});
  const Job job = stream.run(model, {endless}, {.session = session.get()});
  while (!written) std::this_thread::yield();

  if (fork() == 0) _exit(om2_session_reset(session.get(), nullptr) == OM2_ERROR_ARGUMENT ? 0 : 1);
  int status = -1;
  wait(&status);
  EXPECT_EQ(status, 0);

  job.cancel();
  EXPECT_THAT([&] { job.wait(); }, fails(OM2_ERROR_CANCELLED, "cancelled"));
  EXPECT_THAT(values_of(session.values("s")[0]), ElementsAre(2, 3));
}

}  // namespace
}  // namespace om2::test
