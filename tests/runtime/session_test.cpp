#include <thread>

#include "runtime/stateful_sample.h"

namespace om2::test {
namespace {

using testing::ElementsAre;

TEST(Session, IsSharedByNameAndCountedByReference) {
  StatefulSample sample;
  const Model model = sample.load();
  const Input a("a", {1, 1});
  {
    const Session held = Session::open("shared");
    for (int run = 0; run < 3; ++run) model.run({a}, {.session = Session::open("shared").get()});
    EXPECT_THAT(values_of(held.values("s")[0]), ElementsAre(6, 9));
  }
  EXPECT_TRUE(Session::open("shared").list().outputs().empty());
}

TEST(Session, OutlivesItsModel) {
  const Session session;
  {
    StatefulSample sample;
    sample.load().run({Input("a", {1, 1})}, {.session = session.get()});
  }
  EXPECT_THAT(values_of(session.fork().values()[0]), ElementsAre(2, 3));
}

TEST(Session, QueriesLeaveItAlone) {
  StatefulSample sample;
  sample.info.shapes_depend_on_data = true;  // So the query really runs the model.
  const Model model = sample.load();
  const Session session;
  const Input given("a", {1, 1});
  const om2_value a = given;
  model.run({a}, {.session = session.get()});
  EXPECT_GT(model.workspace_size({&a, 1}, {.session = session.get()}), 0);
  EXPECT_THAT(values_of(session.values("s")[0]), ElementsAre(2, 3));
}

TEST(Session, ThreadsSeeOnlyWholeValues) {
  constexpr int64_t kLength = 64;
  StatefulSample sample;
  const Model model = sample.load();
  const Input a("a", Values(kLength, 0));
  const Session session = Session::open("busy");
  model.run({a}, {.session = session.get()});
  // A run adds w[i] = i, so each whole value is a multiple of w.
  const auto expect_whole = [](const Session& seen) {
    const Values values = values_of(seen.values("s")[0]);
    for (int64_t i = 0; i < kLength; ++i) ASSERT_EQ(values[i], i * values[1]);
  };
  const auto work = [&](int thread) {
    for (int round = 0; round < 200; ++round) {
      const Session own = (thread + round) % 4 == 0 ? session.fork() : Session::open("busy");
      if ((thread + round) % 7 == 0) own.set(Input("s", Values(kLength, 0)));
      model.run({a}, {.session = own.get()});
      expect_whole(own);
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) threads.emplace_back(work, thread);
}

TEST(Session, RefusesMisuse) {
  StatefulSample sample;
  const Model model = sample.load();
  const Session session;
  session.attach(model);
  const Input s("s", {1, 2});
  const auto setting = [&](auto spoil) {
    return [&, spoil] {
      om2_value value = s;
      spoil(value);
      session.set(value);
    };
  };
  EXPECT_THAT(setting([](om2_value& v) { v.name = nullptr; }), fails(OM2_ERROR_ARGUMENT, "`name`"));
  EXPECT_THAT(setting([](om2_value& v) { v.data = nullptr; }), fails(OM2_ERROR_ARGUMENT, "`data`"));
  EXPECT_THAT(setting([](om2_value& v) { --v.bytes; }), fails(OM2_ERROR_ARGUMENT, "has 15 bytes"));
  EXPECT_THAT(setting([](om2_value& v) { v.type = 99; }),
              fails(OM2_ERROR_ARGUMENT, "not a tensor"));
  const om2_value twice[] = {s, s};
  EXPECT_THAT([&] { session.set(twice); }, fails(OM2_ERROR_ARGUMENT, "given twice"));
  EXPECT_EQ(om2_session_reset(nullptr, nullptr), OM2_ERROR_ARGUMENT);
  EXPECT_TRUE(session.list().outputs().empty());
}

TEST(Session, RefusesMetadataThatContradictsItself) {
  StatefulSample sample;
  sample.info.variables[0].zeros[0].input = 5;
  EXPECT_THAT([&] { sample.load(); }, fails(OM2_ERROR_ARCHIVE, "its variables"));
}

}  // namespace
}  // namespace om2::test
