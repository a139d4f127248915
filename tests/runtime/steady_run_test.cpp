#include <cstdlib>
#include <new>

#include "runtime/stateful_sample.h"

namespace {
thread_local int64_t allocations = 0;
}

[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  void* memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(size_t size, const std::nothrow_t&) noexcept { return std::malloc(size); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace om2::test {
namespace {

TEST(SteadyRun, AllocatesNothing) {
  Sample sample;
  const Model model = sample.load();
  const Input small(nullptr, Values(3, 1));
  const Input large(nullptr, Values(Sample::kMaxLength, 1));
  const om2_value inputs[2][2] = {{small, small}, {large, large}};
  Values y(Sample::kMaxLength);
  const om2_memory buffer = {y.data(), y.size() * sizeof y[0]};
  const auto allocations_of_runs = [&] {
    const int64_t before = allocations;
    for (int i = 0; i < 10; ++i) model.run_into(inputs[i % 2], {&buffer, 1});
    return allocations - before;
  };
  EXPECT_GT(allocations_of_runs(), 0);
  EXPECT_EQ(allocations_of_runs(), 0);
}

TEST(SteadyRun, AllocatesNothingForItsState) {
  StatefulSample sample;
  const Model model = sample.load();
  const Session session;
  const Input given(nullptr, Values(3, 1));
  const om2_value a = given;
  const auto allocations_of_runs = [&] {
    const int64_t before = allocations;
    for (int i = 0; i < 10; ++i) model.run_into({&a, 1}, {}, {.session = session.get()});
    return allocations - before;
  };
  EXPECT_GT(allocations_of_runs(), 0);
  EXPECT_EQ(allocations_of_runs(), 0);
}

}  // namespace
}  // namespace om2::test
