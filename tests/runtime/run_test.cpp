#include <xmmintrin.h>

#include <cstring>

#include "runtime/sample.h"

namespace om2::test {
namespace {

using testing::ElementsAre;

class Run : public testing::Test {
 protected:
  Sample sample;
  Input a{"a", {1, 2, 3}};
  Input b{"b", {10, 20, 30}};
  std::vector<om2_value> inputs = {a, b};
  Values expected = {12, 25, 38};
};

TEST_F(Run, TakesInputsByNameOrPosition) {
  const Model model = sample.load();
  EXPECT_EQ(values_of(model.run({b, a})[0]), expected);
  a.name = b.name = nullptr;
  EXPECT_EQ(values_of(model.run({a, b})[0]), expected);
}

TEST_F(Run, IsRightAtEveryLengthInAnyOrder) {
  const Model model = sample.load();
  for (int64_t step = 0; step < 200; ++step) {  // More lengths than plans are kept, each twice.
    const int64_t length = step % 100 * 7919 % Sample::kMaxLength;
    ASSERT_TRUE(runs_right(model, length)) << length;
  }
}

TEST_F(Run, AResultOutlivesItsModel) {
  const Result result = sample.load().run(inputs);
  EXPECT_STREQ(result[0].name, "y");
  EXPECT_EQ(result[0].shape[0], 3);
  EXPECT_EQ(values_of(result[0]), expected);
}

TEST_F(Run, SaysWhatIsWrongWithAnInput) {
  static constexpr int64_t kLong[] = {Sample::kMaxLength + 1, 1};
  static constexpr int64_t kNegative[] = {-1};
  struct Case {
    void (*spoil)(om2_value& b);
    const char* message;
  };
  const Case cases[] = {
      {[](om2_value& v) { v.name = "c"; },
       "no input 'c'\n  fix: pass 'a' (int64[n=0..16384]), 'b'"},
      {[](om2_value& v) { v.name = "a"; }, "'a' is given twice"},
      {[](om2_value& v) { v.kind = OM2_ABSENT; }, "'b' is missing"},
      {[](om2_value& v) { v.kind = OM2_SEQUENCE; }, "'b' is a sequence, but"},
      {[](om2_value& v) { v.type = OM2_FLOAT64; }, "'b' is float64[3], but the model takes int64["},
      {[](om2_value& v) { v.type = 99; }, "unknown type 99"},
      {[](om2_value& v) { v.rank = 0; }, "the rank differs"},
      {[](om2_value& v) { v.rank = SIZE_MAX; }, "is of rank"},
      {[](om2_value& v) { v.shape = kLong; }, "axis 0 is out of range"},
      {[](om2_value& v) { v.shape = kNegative; }, "axis 0 is out of range"},
      {[](om2_value& v) { v.shape = nullptr; }, "null shape"},
      {[](om2_value& v) { v.bytes = 3; }, "has 3 bytes, but int64[3] takes 24"},
      {[](om2_value& v) { v.data = nullptr; }, "null data"},
      {[](om2_value& v) { v.data = static_cast<const char*>(v.data) + 4; }, "aligned to 8"},
  };
  const Model model = sample.load();
  for (const Case& row : cases) {
    om2_value spoilt = b;
    row.spoil(spoilt);
    EXPECT_THAT([&] { model.run({a, spoilt}); }, fails(OM2_ERROR_ARGUMENT, row.message));
  }
  EXPECT_THAT([&] { model.run({a}); }, fails(OM2_ERROR_ARGUMENT, "'b' is missing"));
  const Input unnamed(nullptr, {});
  EXPECT_THAT([&] { model.run({a, b, unnamed}); }, fails(OM2_ERROR_ARGUMENT, "too many"));
  EXPECT_TRUE(runs_right(model, 3));
}

TEST_F(Run, RefusesAShapeWhoseSizeOverflows) {
  sample.info.inputs[0].axes = {{}, {}, {}};
  const Model model = sample.load();
  for (const int64_t first : {0, 1}) {
    const Input huge = [&] {
      Input input("a", {});
      input.shape = {first, int64_t{1} << 32, int64_t{1} << 32};
      return input;
    }();
    EXPECT_THAT([&] { model.run({huge, b}); }, fails(OM2_ERROR_ARGUMENT, "too large"));
  }
}

TEST_F(Run, AFailedCheckShowsItsValues) {
  const Input shorter("b", {1});
  EXPECT_THAT(
      [&] {
        sample.load().run({a, shorter});
      },
      fails(OM2_ERROR_ARGUMENT, "'a' has 3 elements but 'b' has 1\n  fix: make them equal"));
}

TEST_F(Run, AFailedKernelNamesItsNodesAndLeavesTheModelUsable) {
  Sample dividing("divide");
  const Model model = dividing.load();
  const Input zero("b", {1, 0, 1});
  EXPECT_THAT(
      [&] {
        model.run({a, zero});
      },
      fails(OM2_ERROR_RUN, "nodes 'scale' (Div), 'cast' (Cast): an integer is divided"));
  EXPECT_EQ(values_of(model.run(inputs)[0]), a.data);
}

TEST_F(Run, AnAbsurdSizeIsAnErrorWhereverItComesFrom) {
  Sample hungry("hungry");
  const Model scratch_model = hungry.load();
  sample.run = [](om2_frame* frame) {
    const auto* values = static_cast<const int64_t*>(frame->addresses[Sample::kA]);
    frame->slots[Sample::kLengthSlot] = 0;
    frame->slots[Sample::kBytesSlot] = values[0];
    if (frame->allocate(frame, Sample::kSpare, values[1]) != 0) return 1;
    if (frame->allocate_output(frame, Sample::kY, 0, &values[2]) != 0) return 1;
    return frame->run_segment(frame, 0);
  };
  const Model buffer_model = sample.load();
  for (const int64_t size : {int64_t{1} << 46, int64_t{1} << 56, INT64_MAX, int64_t{-100}}) {
    for (int place = 0; place < 3; ++place) {
      Input sizes("a", {0, 0, 0});
      sizes.data[place] = size;
      EXPECT_THAT([&] { buffer_model.run({sizes, b}); }, fails(OM2_ERROR_MEMORY, "smaller"));
      if (place == 2) continue;
      EXPECT_THAT([&] { scratch_model.run({sizes, b}); }, fails(OM2_ERROR_MEMORY, "smaller"));
    }
  }
  EXPECT_TRUE(runs_right(scratch_model, 5000));
  EXPECT_EQ(buffer_model.run(inputs)[0].shape[0], 3);
}

TEST_F(Run, WritesIntoTheCallersBuffers) {
  const Model model = sample.load();
  Values y(4, -1);
  const auto run_into = [&](void* data, size_t bytes) {
    const om2_memory buffer = {data, bytes};
    model.run_into(inputs, {&buffer, 1});
  };
  run_into(y.data(), 32);
  EXPECT_THAT(y, ElementsAre(12, 25, 38, -1));
  EXPECT_THAT([&] { run_into(y.data(), 23); }, fails(OM2_ERROR_ARGUMENT, "int64[3] takes 24"));
  EXPECT_THAT([&] { run_into(reinterpret_cast<char*>(y.data()) + 1, 31); },
              fails(OM2_ERROR_ARGUMENT, "not aligned"));
  EXPECT_THAT([&] { run_into(b.data.data(), 24); },
              fails(OM2_ERROR_ARGUMENT, "overlaps input 'b'"));
  EXPECT_THAT([&] { run_into(nullptr, 0); }, fails(OM2_ERROR_ARGUMENT, "'y' is missing"));
  EXPECT_THAT([&] { model.run_into(inputs, std::vector<om2_memory>(2)); },
              fails(OM2_ERROR_ARGUMENT, "2 buffers are given for 1"));
}

TEST_F(Run, AsksTheAllocator) {
  const Model model = sample.load();
  Values y;
  const om2_allocator resize = [](void* context, size_t, const om2_value* tensor) -> void* {
    static_cast<Values*>(context)->resize(tensor->shape[0]);
    return static_cast<Values*>(context)->data();
  };
  const Result result = model.run(inputs, {.allocate = resize, .allocate_context = &y});
  EXPECT_EQ(y, expected);
  EXPECT_EQ(result[0].data, y.data());
  const om2_allocator refuse = [](void*, size_t, const om2_value*) -> void* { return nullptr; };
  EXPECT_THAT([&] { model.run(inputs, {.allocate = refuse}); }, fails(OM2_ERROR_MEMORY, "'y'"));
}

TEST_F(Run, TellsOutputShapesWithoutData) {
  for (om2_value& input : inputs) input.data = nullptr;
  const Result shapes = sample.load().output_shapes(inputs);
  EXPECT_EQ(shapes[0].shape[0], 3);
  EXPECT_EQ(shapes[0].bytes, 24);
  EXPECT_EQ(shapes[0].data, nullptr);
  sample.info.shapes_depend_on_data = true;
  EXPECT_THAT([&] { sample.load().output_shapes(inputs); },
              fails(OM2_ERROR_UNSUPPORTED, "depend on data"));
}

TEST_F(Run, PacksAndUnpacksAnOptionalSequence) {
  sample.info.inputs.resize(1);
  sample.info.inputs[0].kind = ValueKind::kSequence;
  sample.info.inputs[0].optional = true;
  sample.info.outputs = sample.info.inputs;
  sample.buffers = {
      {OM2_BUFFER_INPUT, 0}, {OM2_BUFFER_INPUT, 1}, {OM2_BUFFER_INPUT, 2}, {OM2_BUFFER_HELD}};
  sample.run = [](om2_frame* frame) {  // The identity.
    const int64_t* const* shapes = frame->input_shapes;
    const int64_t sizes[] = {1, shapes[1][0] * 8, shapes[2][0] * shapes[2][1] * 8};
    for (uint32_t i = 0; i < 3; ++i) {
      if (frame->allocate_output(frame, 3, i, shapes[i]) != 0) return 1;
      std::memcpy(frame->addresses[3], frame->addresses[i], sizes[i]);
    }
    return 0;
  };
  const Model model = sample.load();
  const Input empty(nullptr, {});
  om2_value elements[] = {a, empty, b};
  const om2_value sequence = {.kind = OM2_SEQUENCE, .length = 3, .elements = elements};
  const Result result = model.run({sequence});
  ASSERT_EQ(result[0].length, 3);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(values_of(result[0].elements[i]), values_of(elements[i]));

  EXPECT_EQ(model.run({om2_value{.kind = OM2_SEQUENCE}})[0].kind, OM2_SEQUENCE);
  EXPECT_EQ(model.run({om2_value{.kind = OM2_ABSENT}})[0].kind, OM2_ABSENT);
  EXPECT_EQ(model.run(std::span<const om2_value>())[0].kind, OM2_ABSENT);
  elements[2].type = OM2_FLOAT64;
  EXPECT_THAT([&] { model.run({sequence}); }, fails(OM2_ERROR_ARGUMENT, "element 2 of input 'a'"));
}

TEST_F(Run, ComputesInTheDefaultFloatEnvironmentAndRestoresTheCallers) {
  sample.run = [](om2_frame* frame) {
    const int64_t shape[] = {1};
    if (frame->allocate_output(frame, Sample::kY, 0, shape) != 0) return 1;
    *static_cast<int64_t*>(frame->addresses[Sample::kY]) = _MM_GET_FLUSH_ZERO_MODE();
    return 0;
  };
  const Model model = sample.load();
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  EXPECT_THAT(values_of(model.run(inputs)[0]), ElementsAre(_MM_FLUSH_ZERO_OFF));
  EXPECT_EQ(_MM_GET_FLUSH_ZERO_MODE(), _MM_FLUSH_ZERO_ON);
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_OFF);
}

TEST_F(Run, ReadsOptionsOfEarlierAndLaterHeaders) {
  const Model model = sample.load();
  struct {
    om2_run_options known;
    int64_t added;
  } later{};
  const auto status = [&](uint32_t size) {
    later.known.struct_size = size;
    om2_result* result = nullptr;
    const om2_status outcome = om2_run(model.get(), inputs.data(), 2, &later.known, &result);
    om2_result_free(result);
    return outcome;
  };
  EXPECT_EQ(status(0), OM2_ERROR_ARGUMENT);
  EXPECT_EQ(status(sizeof later), OM2_OK);
  later.added = 1;
  EXPECT_EQ(status(sizeof later), OM2_ERROR_VERSION);
  later.known.buffer_count = 7;
  EXPECT_EQ(status(offsetof(om2_run_options, buffers)), OM2_OK);
  EXPECT_EQ(om2_run(nullptr, nullptr, 0, nullptr, nullptr), OM2_ERROR_ARGUMENT);
  EXPECT_EQ(om2_run(model.get(), nullptr, 2, nullptr, nullptr), OM2_ERROR_ARGUMENT);
}

}  // namespace
}  // namespace om2::test
