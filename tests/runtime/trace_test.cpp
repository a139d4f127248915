#include "om2/trace.hpp"

#include <atomic>
#include <thread>

#include "runtime/sample.h"

namespace om2::test {
namespace {

using testing::ElementsAre;
using enum Formula::Op;

/// The sample, with its last task described: that adds a, here seen backwards, to give y.
class Trace : public testing::Test {
 protected:
  Trace() {
    enum : FormulaId { kZero, kOne, kMinusOne, kLength, kLast };
    DebugInfo& debug = sample.debug;
    debug.formulas = {{kNumber, 0},
                      {kNumber, 1},
                      {kNumber, -1},
                      {kSlot, Sample::kLengthSlot, {kZero}},
                      {kAdd, 0, {kLength, kMinusOne}}};
    debug.buffers.resize(sample.buffers.size());
    debug.tensors = {{"a", ElementType::kI64, {kLength}, {kMinusOne}, kLast, Sample::kA},
                     {"y", ElementType::kI64, {kLength}, {kOne}, kZero, Sample::kY}};
    debug.tasks[2] = {
        .kind = "map", .nodes = {"'sum' (Add)"}, .inputs = {0}, .outputs = {1}, .flops = kLength};
  }

  Sample sample;
  Input a{"a", {1, 2, 3}};
  Input b{"b", {10, 20, 30}};
};

template <class Function>
int call(void* function, const om2_task_record* record) {
  return (*static_cast<Function*>(function))(*record);
}

TEST_F(Trace, TheProfileHasEveryTaskAndNoData) {
  std::vector<std::string> seen;
  auto note = [&](const om2_task_record& record) {
    EXPECT_LE(record.end_ns, record.run_end_ns);
    EXPECT_TRUE(record.output_count == 0 || record.outputs[0].data == nullptr);
    seen.push_back(std::to_string(record.flops) + (record.node_count ? record.nodes[0].type : ""));
    return 0;
  };
  const Tracer tracer({.on_profile = call<decltype(note)>, .context = &note});
  const Model model = sample.load();
  model.run({a, b}, {.tracer = tracer.get()});
  model.run({a, b});
  EXPECT_THAT(seen, ElementsAre("0", "0Div", "3Add"));
}

TEST_F(Trace, TensorsComeDenseAndACallbackMayStopTheRun) {
  auto look = [](const om2_task_record& record) {
    EXPECT_THAT(values_of(record.inputs[0]), ElementsAre(3, 2, 1));
    EXPECT_THAT(values_of(record.outputs[0]), ElementsAre(12, 25, 38));
    return 1;
  };
  const Tracer tracer({.on_tensors = call<decltype(look)>, .context = &look});
  const Model model = sample.load();
  const auto run = [&] { model.run({a, b}, {.tracer = tracer.get()}); };
  EXPECT_THAT(run, fails(OM2_ERROR_CANCELLED, "task 2"));
  EXPECT_TRUE(runs_right(model, 3));
}

TEST_F(Trace, ThreadsShareATracer) {
  std::atomic<int> records = 0;
  auto count = [&](const om2_task_record& /*record*/) {
    ++records;
    return 0;
  };
  const Tracer tracer({.on_profile = call<decltype(count)>, .context = &count});
  const Model model = sample.load();
  const Input large(nullptr, Values(Sample::kMaxLength));
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 20; ++i) model.run({large, large}, {.tracer = tracer.get()});
    });
  }
  threads.clear();
  EXPECT_EQ(records, 4 * 20 * 3);
}

TEST_F(Trace, RefusesWrongOptions) {
  EXPECT_THAT([] { Tracer({.check = 3}); }, fails(OM2_ERROR_ARGUMENT, "check"));
  EXPECT_THAT([] { Tracer({.filter_count = 1}); }, fails(OM2_ERROR_ARGUMENT, "filters"));
  EXPECT_THAT([] { Tracer({.dump_folder = ""}); }, fails(OM2_ERROR_FILE, "cannot write"));
}

TEST_F(Trace, RefusesDebugInformationThatDoesNotFit) {
  const Tracer tracer({});
  const DebugInfo sound = sample.debug;
  void (*const spoilers[])(DebugInfo&) = {
      [](DebugInfo& debug) { debug.formulas[3].number = Sample::kSlotCount; },
      [](DebugInfo& debug) { debug.formulas[4].args[0] = 4; },
      [](DebugInfo& debug) { debug.tensors[0].buffer = 99; },
      [](DebugInfo& debug) { debug.tasks.pop_back(); },
  };
  for (const auto spoil : spoilers) {
    spoil(sample.debug = sound);
    const auto run = [&] { sample.load().run({a, b}, {.tracer = tracer.get()}); };
    EXPECT_THAT(run, fails(OM2_ERROR_ARCHIVE, "debug information"));
  }
}

}  // namespace
}  // namespace om2::test
