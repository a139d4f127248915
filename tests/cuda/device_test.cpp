// device.h, but for the built-in kernels.
#include <gmock/gmock.h>

#include <array>
#include <bit>
#include <future>
#include <numeric>

#include "base/error.h"
#include "cuda/back_end.h"

namespace om2 {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Property;
using ::testing::Throws;
using ::testing::ThrowsMessage;
using Numbers = std::vector<int32_t>;

constexpr int64_t kMiB = 1 << 20;

// CUDA's fixed handles, which need no call of the driver.
void* default_stream() { return std::bit_cast<void*>(uintptr_t{1}); }
void* thread_stream() { return std::bit_cast<void*>(uintptr_t{2}); }

std::span<const std::byte> bytes_in(const std::string& text) {
  return std::as_bytes(std::span(text));
}

std::shared_ptr<const DeviceModule> load_samples() {
  const std::string cubin = sample_image("cubin");
  const std::string ptx = sample_image("ptx");
  const std::array binaries{ModuleImages::Binary{90, bytes_in(cubin)}};
  return device().load({binaries, bytes_in(ptx)});
}

/// A launch of one of sample_kernels.cu, whose module it alone keeps loaded.
struct Sample {
  Sample(const char* id, const Buffer& data, std::array<int64_t, 3> blocks_threads_scalar)
      : kernel(load_samples()->kernel(id)), operand(data.get()), scalars(blocks_threads_scalar) {}

  DeviceLaunch launch(uint32_t task = 0) const {
    return {kernel.get(), task, {&operand, 1}, scalars};
  }

  std::shared_ptr<const DeviceKernel> kernel;
  void* operand;
  std::array<int64_t, 3> scalars;
};

void run(const DeviceLaunch& launch) {
  const auto queue = device().new_queue();
  queue->begin(nullptr);
  queue->launch(launch);
  queue->wait();
}

Numbers counting(size_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// On a GPU it counts the whole card, so nothing else may be using that.
int64_t bytes_in_use() {
  if (is_emulated()) {
    return reinterpret_cast<int64_t (*)()>(back_end_function("om2_emulated_bytes_in_use"))();
  }
  const auto driver = [](const char* name, auto... arguments) {
    const auto function =
        reinterpret_cast<int (*)(decltype(arguments)...)>(back_end_function(name));
    EXPECT_EQ(function(arguments...), 0) << name;
  };
  void* context = nullptr;
  size_t free = 0;
  size_t total = 0;
  driver("cuDevicePrimaryCtxRetain", &context, 0);
  driver("cuCtxPushCurrent_v2", context);
  driver("cuMemGetInfo_v2", &free, &total);
  driver("cuCtxPopCurrent_v2", &context);
  return total - free;
}

TEST(Device, OpensOnceAndRefusesOneThatIsAbsent) {
  EXPECT_EQ(&device(), &back_end().open(0));
  EXPECT_EQ(device().name(), "cuda:0");
  EXPECT_NE(device().product(), "");
  EXPECT_EQ(device().built_in_kernel("softmax"), nullptr);
  for (const int index : {-1, 99}) {
    EXPECT_THAT([&] { back_end().open(index); }, ThrowsMessage<Error>(HasSubstr("no device")));
  }
}

TEST(Device, TellsItsMemoryFromTheHosts) {
  for (const int64_t bytes : {int64_t{0}, int64_t{1}, int64_t{1000}, 3 * kMiB}) {
    const Buffer buffer(bytes);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.get()) % 256, 0);
    EXPECT_EQ(device().place_of(buffer.get() + bytes / 2), Device::Place::kHere);
    EXPECT_EQ(device().place_of(&bytes), Device::Place::kHost);
  }
}

TEST(Device, GivesMemoryBackWhenTrimmedOrEmpty) {
  device().trim();
  const int64_t before = bytes_in_use();
  {
    const Buffer small(kMiB);
    { const Buffer large(512 * kMiB); }
    device().trim();
    EXPECT_LE(bytes_in_use(), before + 64 * kMiB);
    const Buffer again(512 * kMiB);
    EXPECT_GE(bytes_in_use(), before + 512 * kMiB);
  }
  EXPECT_LE(bytes_in_use(), before + 4 * kMiB);
}

TEST(Device, SurvivesBeingFull) {
  const auto is_full = Throws<Error>(Property(&Error::fault, Fault::kMemory));
  EXPECT_THAT([] { device().allocate(int64_t{1} << 56); }, is_full);
  const int64_t before = bytes_in_use();
  EXPECT_THAT(
      [] {
        std::vector<Buffer> buffers;
        while (buffers.size() < 256) buffers.emplace_back(4096 * kMiB);
      },
      is_full);
  EXPECT_LE(bytes_in_use(), before + 4 * kMiB);
  const Buffer data(Numbers(64, 1));
  run(Sample("add", data, {1, 64, 2}).launch());
  EXPECT_THAT(data.read<int32_t>(), Each(3));
}

TEST(Module, LoadsFromPtxWhenNoBinarySuits) {
  const std::string ptx = sample_image("ptx");
  const auto module = device().load({.portable = bytes_in(ptx)});
  EXPECT_THROW(module->kernel("absent"), Error);
  const Buffer data(Numbers(64, 1));
  Sample add("add", data, {1, 64, 2});
  add.kernel = module->kernel("add");
  run(add.launch());
  EXPECT_THAT(data.read<int32_t>(), Each(3));

  const std::string nonsense(100, 'x');
  EXPECT_THROW(device().load({.portable = bytes_in(nonsense)}), Error);
}

TEST(Kernel, ThreadsMeetAndExchange) {
  const Buffer data(counting(128));
  run(Sample("sum", data, {2, 64, 0}).launch());
  Numbers sums(64, 63 * 32);
  sums.resize(128, 63 * 32 + 64 * 64);
  EXPECT_EQ(data.read<int32_t>(), sums);
}

TEST(Kernel, TensorCoresMultiply) {
  Numbers factors = counting(512);
  for (int32_t& x : factors) x = x * x % 23 - 11;
  Numbers expected = factors;
  for (int i = 0; i < 256; ++i) {
    expected[i] = 0;
    for (int k = 0; k < 16; ++k) {
      expected[i] += factors[i / 16 * 16 + k] * factors[256 + k * 16 + i % 16];
    }
  }
  for (const int brain_float : {0, 1}) {
    const Buffer data(factors);
    run(Sample("multiply", data, {1, 32, brain_float}).launch());
    EXPECT_EQ(data.read<int32_t>(), expected) << brain_float;
  }
}

TEST(Queue, CopiesEveryWayInOrder) {
  const auto queue = device().new_queue();
  for (void* stream : {static_cast<void*>(nullptr), default_stream(), thread_stream()}) {
    for (const size_t count : {0, 1, 1000, 1 << 20}) {
      const size_t bytes = count * sizeof(int32_t);
      const Numbers source = counting(count);
      const Buffer first(bytes);
      const Buffer second(bytes);
      Numbers back(count, -1);
      Numbers last(count, -1);
      queue->begin(stream);
      queue->copy(first.get(), source.data(), bytes);
      queue->copy(second.get(), first.get(), bytes);
      queue->copy(back.data(), second.get(), bytes);
      queue->copy(last.data(), back.data(), bytes);
      queue->wait();
      EXPECT_TRUE(last == source) << count << " on stream " << stream;
    }
  }
}

TEST(Queue, KeepsTheFirstFailureOfARun) {
  const Buffer data(4);
  const Sample first("fail", data, {1, 1, 2});
  const Sample second("fail", data, {1, 1, 3});
  const Sample no_blocks("fail", data, {0, 1, 1});
  const auto queue = device().new_queue();
  queue->begin(nullptr);
  queue->launch(no_blocks.launch(5));
  queue->launch(first.launch(70'000));
  queue->launch(second.launch(9));
  queue->wait();
  ASSERT_TRUE(queue->failure());
  EXPECT_EQ(queue->failure()->task, 70'000);
  EXPECT_EQ(queue->failure()->reason, 2);

  const auto recording = queue->record(std::array{second.launch(9)});
  ASSERT_TRUE(recording);
  queue->begin(nullptr);
  EXPECT_FALSE(queue->failure());
  queue->replay(*recording);
  queue->wait();
  ASSERT_TRUE(queue->failure());
  EXPECT_EQ(queue->failure()->task, 9);
}

TEST(Queue, RecordsWithoutRunningAndReplaysOnAnyStream) {
  const Buffer data(Numbers(64, 0));
  const Sample add("add", data, {1, 64, 1});
  const Sample sum("sum", data, {1, 64, 0});
  const std::array launches{add.launch(), sum.launch()};
  const auto queue = device().new_queue();
  queue->begin(nullptr);
  for (const DeviceLaunch& launch : launches) queue->launch(launch);
  const auto recording = queue->record(launches);
  const auto nothing = queue->record({});
  queue->wait();
  ASSERT_TRUE(recording && nothing);
  int32_t expected = 64;
  for (void* stream : {static_cast<void*>(nullptr), default_stream(), thread_stream()}) {
    EXPECT_THAT(data.read<int32_t>(), Each(expected));
    queue->begin(stream);
    queue->replay(*recording);
    queue->replay(*nothing);
    queue->wait();
    expected = (expected + 1) * 64;
  }
  EXPECT_THAT(data.read<int32_t>(), Each(expected));
}

TEST(Queue, TimesALaunchThatItRuns) {
  const Buffer data(Numbers(64, 0));
  const Sample add("add", data, {1, 64, 7});
  const auto queue = device().new_queue();
  queue->begin(nullptr);
  EXPECT_GT(queue->time(add.launch()), 0);
  EXPECT_THAT(data.read<int32_t>(), Each(7));
}

TEST(Queue, FollowsTheDefaultStream) {
  if (is_emulated()) GTEST_SKIP() << "the emulator has no default stream";
  const Buffer data(Numbers(16 * kMiB, 0));
  const Sample add("add", data, {16 * kMiB / 64, 64, 1});
  const auto earlier = device().new_queue();
  const auto later = device().new_queue();
  earlier->begin(default_stream());
  for (int i = 0; i < 50; ++i) earlier->launch(add.launch());
  int32_t seen = 0;
  later->begin(nullptr);
  later->copy(&seen, data.get(), sizeof(seen));
  later->wait();
  earlier->wait();
  EXPECT_EQ(seen, 50);
}

TEST(Queue, ThreadsLoadAllocateRecordAndRunAtOnce) {
  const auto work = [](int32_t step) {
    for (int round = 0; round < 5; ++round) {
      const Buffer data(Numbers(640, 0));
      const Sample add("add", data, {10, 64, step});
      const auto queue = device().new_queue();
      queue->begin(nullptr);
      queue->launch(add.launch());
      const auto recording = queue->record(std::vector(99, add.launch()));
      if (recording) queue->replay(*recording);
      std::async(std::launch::async, [&] { queue->wait(); }).get();
      EXPECT_THAT(data.read<int32_t>(), Each(100 * step));
    }
  };
  std::array<std::future<void>, 4> threads;
  for (int i = 0; i < 4; ++i) threads[i] = std::async(std::launch::async, work, i + 1);
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace
}  // namespace om2
