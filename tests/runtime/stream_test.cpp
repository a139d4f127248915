#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <optional>
#include <thread>

#include "om2/stream.hpp"
#include "runtime/sample.h"

namespace om2::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

/// Holds a stream back from where it is made until it is opened or destroyed.
class Gate {
 public:
  explicit Gate(const Stream& stream) {
    stream.call([opened = opened_.get_future().share()](om2_status) { opened.wait(); });
  }
  void open() { opened_.set_value(); }

 private:
  std::promise<void> opened_;
};

int loop_for_ever(om2_frame* frame) {
  while (frame->next_round(frame) == 0) std::this_thread::yield();
  return 1;
}

void wait_until_running(const Job& job) {
  while (job.state() == OM2_JOB_QUEUED) std::this_thread::yield();
}

/// The model gives y = (a + w) / b + a, and fails when b is `zero`.
class Streams : public testing::Test {
 protected:
  Sample sample{"divide"};
  Model model = sample.load();
  Input a{"a", {10, 20, 30}};
  Input b{"b", {1, 1, 1}};
  Input zero{"b", {1, 0, 1}};
  Values expected = {20, 41, 62};
  Stream stream;
};

TEST_F(Streams, AHundredQueuedRunsEachGiveTheirOwnResult) {
  std::vector<Values> as, bs, ys;
  for (int64_t run = 0; run < 100; ++run) {
    as.emplace_back(run + 1, run);
    bs.emplace_back(run + 1, 1);
    ys.emplace_back(run + 1, -1);
  }
  Gate gate(stream);
  std::vector<Job> jobs;
  for (int64_t run = 0; run < 100; ++run) {
    // All of this is gone by the time the run starts.
    const std::vector<std::string> names = {"b", "a"};
    const Values shape = {run + 1};
    const std::vector<om2_memory> buffers = {{ys[run].data(), ys[run].size() * sizeof(int64_t)}};
    jobs.push_back(stream.run(model,
                              {input_tensor(names[0].c_str(), OM2_INT64, shape, bs[run]),
                               input_tensor(names[1].c_str(), OM2_INT64, shape, as[run])},
                              {.buffers = buffers.data(), .buffer_count = size_t(run % 2)}));
  }
  gate.open();
  for (int64_t run = 99; run >= 0; --run) {
    Values wanted;
    for (int64_t i = 0; i <= run; ++i) wanted.push_back(2 * run + i);
    EXPECT_EQ(values_of(jobs[run].take_result()[0]), wanted);
    EXPECT_EQ(ys[run] == wanted, run % 2 == 1);
  }
  EXPECT_THAT([&] { jobs[0].take_result(); }, fails(OM2_ERROR_ARGUMENT, "taken already"));
}

TEST_F(Streams, ARunReadsWhatEarlierWorkWroteOnTheDefaultStream) {
  Input middle("a", {0, 0, 0});
  const om2_memory buffer = {middle.data.data(), 24};
  const om2_run_options options = {sizeof options, 0, &buffer, 1};
  const om2_value inputs[] = {a, b};
  Gate gate(Stream::process_default());
  Stream::process_default().call([&](om2_status) { a.data[0] = 0; });
  ASSERT_EQ(om2_run_async(model.get(), inputs, 2, &options, nullptr, nullptr), OM2_OK);
  const Job second = Stream::process_default().run(model, {middle, b});
  gate.open();
  EXPECT_THAT(values_of(second.take_result()[0]), ElementsAre(0, 83, 126));
}

TEST_F(Streams, AWaitThatTimesOutChangesNothing) {
  EXPECT_TRUE(stream.idle());
  Gate gate(stream);
  const Job job = stream.run(model, {a, b});
  const Event event;
  stream.record(event);
  EXPECT_FALSE(job.wait_for(1ms) || stream.wait_for(0ms) || event.wait_for(-1ms));
  EXPECT_FALSE(stream.idle() || event.reached());
  EXPECT_EQ(job.state(), OM2_JOB_QUEUED);
  EXPECT_THAT([&] { job.wait_for(Seconds(NAN)); }, fails(OM2_ERROR_ARGUMENT, "NaN"));
  gate.open();
  EXPECT_TRUE(stream.wait_for(Seconds(INFINITY)) && stream.idle() && event.reached());
  EXPECT_EQ(job.state(), OM2_JOB_ENDED);
  EXPECT_EQ(values_of(job.take_result()[0]), expected);
}

TEST_F(Streams, AFailureArrivesAtEveryWaitAndLaterRunsGoOn) {
  const auto division = fails(OM2_ERROR_RUN, "(Cast): an integer is divided by zero\n  fix: check");
  const Job bad = stream.run(model, {a, zero});
  const Job missing = stream.run(model, {a});
  const Job good = stream.run(model, {a, b});
  om2_status seen = OM2_OK;
  stream.call([&](om2_status status) { seen = status; });
  const Event event;
  stream.record(event);
  const Stream other;
  other.wait_event(event);

  EXPECT_THAT([&] { bad.wait(); }, division);
  EXPECT_THAT([&] { missing.wait(); }, fails(OM2_ERROR_ARGUMENT, "'b' is missing"));
  EXPECT_EQ(values_of(good.take_result()[0]), expected);
  EXPECT_THAT([&] { event.wait(); }, division);
  EXPECT_THAT([&] { other.wait(); }, division);
  EXPECT_THAT([&] { stream.wait(); }, division);
  EXPECT_EQ(seen, OM2_ERROR_RUN);
  EXPECT_NO_THROW(stream.wait());
}

TEST_F(Streams, OneThatStopsOnFailureRunsNothingUntilItIsWaitedFor) {
  const Stream strict({.stop_on_failure = 1});
  strict.call([](om2_status) { throw std::runtime_error("no camera"); });
  const Job skipped = strict.run(model, {a, b});
  EXPECT_THAT([&] { skipped.wait(); }, fails(OM2_ERROR_RUN, "not run, after an earlier failure"));
  EXPECT_THAT([&] { strict.wait(); }, fails(OM2_ERROR_RUN, "failed: no camera"));
  EXPECT_EQ(values_of(strict.run(model, {a, b}).take_result()[0]), expected);
}

TEST_F(Streams, MalformedArgumentsAreErrors) {
  om2_value absurd = b;
  absurd.rank = SIZE_MAX;
  const om2_memory buffer{};
  EXPECT_THAT([&] { stream.run(model, {a, absurd}).wait(); }, fails(OM2_ERROR_ARGUMENT, "rank"));
  const Job job = stream.run(model, {a, b}, {.buffers = &buffer, .buffer_count = 999});
  EXPECT_THAT([&] { job.wait(); }, fails(OM2_ERROR_ARGUMENT, "999 buffers"));
  EXPECT_THAT([] { Stream({.priority = 8}); }, fails(OM2_ERROR_ARGUMENT, "from -7 to 7"));
  EXPECT_EQ(om2_run_async(nullptr, nullptr, 0, nullptr, nullptr, nullptr), OM2_ERROR_ARGUMENT);
  EXPECT_EQ(om2_stream_call(nullptr, nullptr, nullptr), OM2_ERROR_ARGUMENT);
  EXPECT_EQ(om2_job_wait(nullptr, 0, nullptr), OM2_ERROR_ARGUMENT);
  EXPECT_EQ(om2_event_record(nullptr, nullptr), OM2_ERROR_ARGUMENT);
}

TEST_F(Streams, ACallbackMayQueueWorkButNotWaitForItsOwnStream) {
  std::optional<Job> job;
  std::promise<void> queued;
  stream.call([&](om2_status) {
    job = stream.run(model, {a, b});
    queued.set_value();
    EXPECT_THAT([&] { job->wait(); }, fails(OM2_ERROR_ARGUMENT, "would hang"));
    EXPECT_THAT([&] { stream.wait(); }, fails(OM2_ERROR_ARGUMENT, "would hang"));
  });
  queued.get_future().wait();
  EXPECT_EQ(values_of(job->take_result()[0]), expected);
}

TEST_F(Streams, AnEventOrdersTwoStreams) {
  const Stream urgent({.priority = 7});
  Input middle("a", {0, 0, 0});
  const om2_memory buffer = {middle.data.data(), 24};
  const Event event;
  urgent.wait_event(event);  // Not yet recorded, so no obstacle.
  urgent.wait();

  Gate gate(stream);
  stream.run(model, {a, b}, {.buffers = &buffer, .buffer_count = 1});
  stream.record(event);
  urgent.wait_event(event);
  const Job second = urgent.run(model, {middle, b});
  Stream().record(event);  // The wait keeps the old place.
  event.wait();
  EXPECT_FALSE(second.wait_for(10ms));
  gate.open();
  EXPECT_THAT(values_of(second.take_result()[0]), ElementsAre(40, 83, 126));
}

TEST_F(Streams, EventsTellTheTimeBetweenThem) {
  const Event start, end;
  EXPECT_THAT([&] { end.since(start); },
              fails(OM2_ERROR_ARGUMENT, "`start` has not been recorded"));
  stream.record(start);
  start.wait();
  Gate gate(stream);
  stream.record(end);
  EXPECT_THAT([&] { end.since(start); }, fails(OM2_ERROR_ARGUMENT, "`end` has not been reached"));
  std::this_thread::sleep_for(2ms);
  gate.open();
  end.wait();
  EXPECT_GE(end.since(start), 2ms);
}

TEST_F(Streams, CancelStopsARunWithinOneTask) {
  // The second of three tasks says that it has begun, and waits. Only the third writes y.
  Sample gated("gated");
  const Model three_tasks = gated.load();
  Input handshake("b", {0, 0, 0});
  const std::atomic_ref entered(handshake.data[0]), leave(handshake.data[1]);
  Values y(3, -1);
  const om2_memory buffer = {y.data(), 24};
  const Job job = stream.run(three_tasks, {a, handshake}, {.buffers = &buffer, .buffer_count = 1});
  while (entered == 0) std::this_thread::yield();
  job.cancel();
  EXPECT_EQ(job.state(), OM2_JOB_RUNNING);
  leave = 1;
  EXPECT_THAT([&] { job.wait(); }, fails(OM2_ERROR_CANCELLED, "the run was cancelled"));
  EXPECT_EQ(y, Values(3, -1)) << "the task after the one under way has run";

  stream.run(three_tasks, {a, handshake}, {.buffers = &buffer, .buffer_count = 1}).wait();
  EXPECT_EQ(y, a.data);
}

TEST_F(Streams, CancelStopsALoopThatLaunchesNoTask) {
  Sample endless;
  endless.run = loop_for_ever;
  const Model looping = endless.load();
  const Job job = stream.run(looping, {a, b});
  wait_until_running(job);
  job.cancel();
  EXPECT_THAT([&] { job.wait(); }, fails(OM2_ERROR_CANCELLED, "cancelled"));

  int32_t flag = 0;
  const std::jthread canceller([&] { std::atomic_ref(flag).store(1); });
  EXPECT_THAT([&] { looping.run({a, b}, {.cancel = &flag}); }, fails(OM2_ERROR_CANCELLED, ""));
}

TEST_F(Streams, CancelDropsAQueuedRunAtOnceAndHidesNoError) {
  Gate gate(stream);
  const Job dropped = stream.run(model, {a, b});
  stream.run(model, {a, zero});
  const Job kept = stream.run(model, {a, b});
  dropped.cancel();
  EXPECT_THAT([&] { dropped.wait(); }, fails(OM2_ERROR_CANCELLED, "cancelled"));
  gate.open();
  kept.wait();
  kept.cancel();
  EXPECT_EQ(values_of(kept.take_result()[0]), expected);
  EXPECT_THAT([&] { stream.wait(); }, fails(OM2_ERROR_RUN, "divided"));
}

TEST_F(Streams, CancellingOneEndsItsWaitsButKeepsItsCallbacksAndEvents) {
  const Stream stuck;
  const Gate never(stuck);
  const Event unreached, after;
  stuck.record(unreached);
  stream.wait_event(unreached);
  const Job job = stream.run(model, {a, b});
  om2_status seen = OM2_OK;
  stream.call([&](om2_status status) { seen = status; });
  stream.record(after);
  EXPECT_FALSE(stream.wait_for(5ms));
  stream.cancel();
  EXPECT_THAT([&] { job.wait(); }, fails(OM2_ERROR_CANCELLED, ""));
  EXPECT_THAT([&] { after.wait(); }, fails(OM2_ERROR_CANCELLED, ""));
  EXPECT_THAT([&] { stream.wait(); }, fails(OM2_ERROR_CANCELLED, ""));
  EXPECT_EQ(seen, OM2_ERROR_CANCELLED);
  EXPECT_EQ(values_of(stream.run(model, {a, b}).take_result()[0]), expected);
}

TEST_F(Streams, QueuedWorkOutlivesEveryHandle) {
  Gate gate(stream);
  const Job job = [&] {
    const Model freed_model = std::move(model);
    const Stream freed_stream;
    const Event freed_event;
    stream.record(freed_event);
    freed_stream.wait_event(freed_event);
    freed_stream.run(freed_model, {a, b});
    return freed_stream.run(freed_model, {a, b});
  }();
  gate.open();
  EXPECT_EQ(values_of(job.take_result()[0]), expected);
}

TEST_F(Streams, ManyThreadsMayQueueCancelAndWaitAtEveryPriority) {
  const Input long_a("a", Values(Sample::kMaxLength, 1));
  const Input long_b("b", Values(Sample::kMaxLength, 1));
  const Event shared;
  std::vector<std::jthread> threads;
  for (int priority = -3; priority <= 3; ++priority) {
    threads.emplace_back([&, priority] {
      for (int round = 0; round < 40; ++round) {
        const Stream own({.priority = priority});
        own.wait_event(shared);
        const Job job = (round % 2 == 0 ? own : stream).run(model, {long_a, long_b});
        own.record(shared);
        if (round % 5 == 0) job.cancel();
        if (round % 13 == 0) stream.cancel();
        try {
          EXPECT_EQ(values_of(job.take_result()[0]).back(), Sample::kMaxLength + 1);
        } catch (const Exception& error) {
          EXPECT_EQ(error.status(), OM2_ERROR_CANCELLED);
        }
      }
    });
  }
}

TEST_F(Streams, TheChildOfAForkGetsErrorsForOldWorkAndDoesNewWork) {
  Gate gate(stream);
  const Job job = stream.run(model, {a, b});
  const Event event;
  stream.record(event);
  if (fork() == 0) {
    const bool right = om2_job_wait(job.get(), OM2_FOREVER, nullptr) == OM2_ERROR_CANCELLED &&
                       std::string(om2_error_cause()).find("fork") != std::string::npos &&
                       om2_event_wait(event.get(), OM2_FOREVER) == OM2_ERROR_CANCELLED &&
                       om2_stream_wait(stream.get(), OM2_FOREVER) == OM2_ERROR_CANCELLED;
#ifdef __SANITIZE_THREAD__  // It cannot start a thread in the child of a threaded process.
    _exit(right ? 0 : 1);
#endif
    _exit(right && values_of(stream.run(model, {a, b}).take_result()[0]) == expected ? 0 : 1);
  }
  int status = -1;
  wait(&status);
  EXPECT_EQ(status, 0);
  gate.open();
  EXPECT_EQ(values_of(job.take_result()[0]), expected);
}

TEST_F(Streams, AProcessExitsWithWorkQueued) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_while_busy = [&] {
    Sample endless;
    endless.run = loop_for_ever;
    const Model looping = endless.load();
    const Job job = stream.run(looping, {a, b});
    stream.call([](om2_status) { std::abort(); });
    stream.run(looping, {a, b});
    wait_until_running(job);
    std::exit(3);
  };
  EXPECT_EXIT(exit_while_busy(), testing::ExitedWithCode(3), "");
}

}  // namespace
}  // namespace om2::test
