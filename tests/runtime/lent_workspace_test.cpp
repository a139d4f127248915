#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "runtime/sample.h"

namespace om2::test {
namespace {

constexpr std::byte kUntouched{0xA5};

/// Stacks a copy of `a` in a held buffer for each of `rounds`, beside a segment's local buffers.
int stack_up(om2_frame* frame, int64_t rounds) {
  const int64_t length = frame->input_shapes[0][0];
  const int64_t bytes = length * 8;
  frame->slots[Sample::kLengthSlot] = length;
  frame->slots[Sample::kBytesSlot] = bytes;
  if (frame->allocate_output(frame, Sample::kY, 0, &length) != 0) return 1;
  for (int64_t round = 0; round < rounds; ++round) {
    if (frame->append(frame, Sample::kSpare, round * bytes, Sample::kA, bytes) != 0) return 1;
    if (frame->run_segment(frame, 0) != 0) return 1;
  }
  const auto* stack = static_cast<const std::byte*>(frame->addresses[Sample::kSpare]);
  for (int64_t round = 0; stack != nullptr && round < rounds; ++round) {
    EXPECT_EQ(std::memcmp(stack + round * bytes, frame->addresses[Sample::kA], bytes), 0);
  }
  return 0;
}

class LentWorkspace : public testing::Test {
 protected:
  /// Runs in exactly `bytes` at an offset into a larger block, and sees that the rest is untouched.
  void expect_to_fit(const Model& model, size_t bytes, size_t offset = 0) const {
    std::vector<std::byte> block(offset + bytes + 128, kUntouched);
    const Result result = model.run(inputs, {.workspace = {block.data() + offset, bytes}});
    EXPECT_EQ(values_of(result[0]), values_of(model.run(inputs)[0]));
    const auto untouched = [](std::span<const std::byte> part) {
      return std::ranges::count(part, kUntouched) == std::ssize(part);
    };
    EXPECT_TRUE(untouched(std::span(block).first(offset)) && untouched(std::span(block).last(128)));
    EXPECT_FALSE(untouched(block));
  }

  auto run_in(const Model& model, size_t bytes) const {
    return [this, &model, bytes] {
      std::vector<std::byte> block(bytes);
      model.run(inputs, {.workspace = {block.data(), bytes}});
    };
  }

  Sample sample;
  Input a{"a", Values(100, 3)};
  Input b{"b", Values(100, 5)};
  std::vector<om2_value> inputs = {a, b};
};

TEST_F(LentWorkspace, TheSizeGivenServesAtAnyAlignmentAndNoLessDoes) {
  const Model model = sample.load();
  std::vector<om2_value> shapes = inputs;
  for (om2_value& shape : shapes) shape.data = nullptr;
  const size_t bytes = model.workspace_size(shapes);
  EXPECT_EQ(bytes, 2 * 832 + 64);
  for (size_t offset = 0; offset <= 64; ++offset) expect_to_fit(model, bytes, offset);
  for (const size_t less : {size_t{1}, bytes - 1}) {
    EXPECT_THAT(run_in(model, less), fails(OM2_ERROR_ARGUMENT, "but the run needs 1728"));
  }
}

TEST_F(LentWorkspace, HoldsHeldBuffersToo) {
  sample.run = [](om2_frame* frame) { return stack_up(frame, 9); };
  const Model model = sample.load();
  const size_t bytes = model.workspace_size(inputs);
  EXPECT_GT(bytes, (9 + 2) * 800);
  expect_to_fit(model, bytes, 3);
  const auto short_by_all = fails(OM2_ERROR_ARGUMENT, fmt::format("the run needs {}", bytes));
  EXPECT_THAT(run_in(model, bytes - 1), short_by_all);
  EXPECT_THAT(run_in(model, 1000), short_by_all);
  expect_to_fit(model, bytes);
}

TEST_F(LentWorkspace, IsMeasuredByARunWhenShapesDependOnData) {
  sample.info.shapes_depend_on_data = true;
  sample.run = [](om2_frame* frame) {
    return stack_up(frame, *static_cast<const int64_t*>(frame->addresses[Sample::kB]));
  };
  const Model model = sample.load();
  const size_t few = model.workspace_size(inputs);
  expect_to_fit(model, few);
  b.data[0] = 22000;  // More than the first trial has room for.
  const size_t many = model.workspace_size(inputs);
  EXPECT_THAT(run_in(model, few), fails(OM2_ERROR_ARGUMENT, "needs at least"));
  EXPECT_THAT(run_in(model, many - 1), fails(OM2_ERROR_ARGUMENT, std::to_string(many)));
  EXPECT_NO_THROW(run_in(model, many)());
}

TEST_F(LentWorkspace, MayOverlapNothingElse) {
  const Model model = sample.load();
  Values block(1000);
  const om2_memory workspace = {block.data(), 8000};
  const om2_memory inside = {&block[900], 800};
  const auto run = [&](om2_run_options options) {
    return [&, options] { model.run(inputs, options); };
  };
  EXPECT_THAT(run({.buffers = &inside, .buffer_count = 1, .workspace = workspace}),
              fails(OM2_ERROR_ARGUMENT, "output 'y' overlaps the workspace"));
  EXPECT_THAT(run({.workspace = {nullptr, 8000}}), fails(OM2_ERROR_ARGUMENT, "null data"));
  EXPECT_THAT(run({.workspace = {block.data(), SIZE_MAX}}), fails(OM2_ERROR_ARGUMENT, "larger"));

  // The allocator starts a second run while the first is under way.
  auto second = run({.workspace = workspace});
  const om2_allocator run_second = [](void* context, size_t, const om2_value*) -> void* {
    EXPECT_THAT(*static_cast<decltype(second)*>(context), fails(OM2_ERROR_ARGUMENT, "in use"));
    return nullptr;
  };
  EXPECT_THAT(run({.allocate = run_second, .allocate_context = &second, .workspace = workspace}),
              fails(OM2_ERROR_MEMORY, "allocator"));
  EXPECT_NO_THROW(second());

  inputs[1].data = inside.data;
  EXPECT_THAT(second, fails(OM2_ERROR_ARGUMENT, "overlaps input 'b'"));
}

}  // namespace
}  // namespace om2::test
