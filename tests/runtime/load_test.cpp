#include <sys/wait.h>

#include <optional>
#include <set>
#include <thread>

#include "base/file.h"
#include "runtime/kernel_store.h"
#include "runtime/process_state.h"
#include "runtime/sample.h"
#include "runtime/weight_store.h"

namespace om2::test {
namespace {

using runtime::KernelStore;
using runtime::WeightStore;

std::vector<std::byte> contents_of(const std::string& path) {
  const Bytes file = map_file(path);
  return {file.view.begin(), file.view.end()};
}

std::vector<std::byte> with_damaged_weight(const std::string& path) {
  std::vector<std::byte> archive = contents_of(path);
  archive[100000] ^= std::byte{1};
  return archive;
}

TEST(Load, DescribesTheModel) {
  Sample sample;
  sample.info.origin = {{"producer_name", "pytorch"}};
  sample.info.properties = {{"labels", "cat,dog"}};
  const Model model = sample.load();
  const om2_description& description = model.description();
  EXPECT_STREQ(description.name, "sample");
  ASSERT_EQ(model.inputs().size(), 2);
  EXPECT_STREQ(model.inputs()[1]->name, "b");
  EXPECT_STREQ(om2_type_name(model.inputs()[1]->type), "int64");
  EXPECT_STREQ(model.outputs()[0]->axes[0].name, "n");
  EXPECT_EQ(model.outputs()[0]->axes[0].max, Sample::kMaxLength);
  EXPECT_STREQ(description.origin[0].value, "pytorch");
  EXPECT_STREQ(description.properties[0].key, "labels");
}

TEST(Load, CopiesABufferOfAnyAlignment) {
  Sample sample;
  std::vector<std::byte> shifted = contents_of(sample.write());
  shifted.insert(shifted.begin(), std::byte{});
  const Model model{std::span(shifted).subspan(1)};
  std::ranges::fill(shifted, std::byte{});
  EXPECT_TRUE(runs_right(model, Sample::kMaxLength));
}

TEST(Load, ChoosesTheBestTargetOrTheNamedOne) {
  const Target rich = {"rich", "x86-64", {"sse3", "ssse3"}};
  const Target future = {"future", "x86-64", {"sse3", "ssse3", "avx1024"}};
  Sample sample;
  sample.targets = {{"plain", "x86-64", {}}, future, rich};
  EXPECT_STREQ(sample.load().description().target, "rich");
  EXPECT_STREQ(sample.load({.target = "plain"}).description().target, "plain");
  EXPECT_THAT([&] { sample.load({.target = "z80"}); }, fails(OM2_ERROR_TARGET, "only for plain, "));
  EXPECT_THAT([&] { sample.load({.target = "future"}); }, fails(OM2_ERROR_TARGET, "lacks avx1024"));
  sample.targets = {future};
  EXPECT_THAT([&] { sample.load(); }, fails(OM2_ERROR_TARGET, "future (it lacks avx1024)"));
}

TEST(Load, RefusesWhatItCannotRun) {
  EXPECT_THAT([] { Model("/no/such.om2"); }, fails(OM2_ERROR_FILE, "/no/such.om2"));
  EXPECT_THAT([] { Model(std::span<const std::byte>{}); }, fails(OM2_ERROR_ARCHIVE, "empty"));
  EXPECT_THAT([] { Sample().load({.threads = -1}); }, fails(OM2_ERROR_ARGUMENT, "-1 threads"));
  Sample sample;
  sample.info.weights.clear();
  EXPECT_THAT([&] { sample.load(); }, fails(OM2_ERROR_ARCHIVE, "does not match its metadata"));
}

TEST(Stores, ShareWhatIsEqualAndEmptyWithTheLastUser) {
  const int libraries = loaded_libraries();
  Sample adding;
  Sample dividing("divide");
  std::optional<Model> first = dividing.load();
  const void* address = KernelStore::find("add").get();
  std::optional<Model> second = adding.load();
  EXPECT_EQ(KernelStore::find("add").get(), address);
  EXPECT_EQ(KernelStore::size(), 2);
  EXPECT_EQ(WeightStore::size(), 1);
  EXPECT_EQ(loaded_libraries(), libraries + 3);  // Two host programs and one set of kernels.
  first.reset();
  EXPECT_EQ(KernelStore::size(), 1);
  EXPECT_TRUE(runs_right(*second, Sample::kMaxLength));
  second.reset();
  EXPECT_EQ(KernelStore::size() + WeightStore::size(), 0);
  EXPECT_EQ(loaded_libraries(), libraries);
}

TEST(Stores, ModelsReadEqualWeightsAtOneAddress) {
  Sample sample;
  sample.run = [](om2_frame* frame) {
    const int64_t shape[] = {1};
    if (frame->allocate_output(frame, Sample::kY, 0, shape) != 0) return 1;
    *static_cast<void**>(frame->addresses[Sample::kY]) = frame->addresses[Sample::kW];
    return 0;
  };
  const Input empty(nullptr, {});
  const Model first = sample.load();
  const Model second = sample.load();
  EXPECT_EQ(values_of(first.run({empty, empty})[0]), values_of(second.run({empty, empty})[0]));
}

TEST(Stores, NeverLendAnUncheckedWeightNorHideDamage) {
  Sample sample;
  const std::string path = sample.write();
  const std::vector<std::byte> damaged = with_damaged_weight(path);
  const Model unchecked(damaged, {.skip_weight_check = 1});
  EXPECT_FALSE(runs_right(unchecked, Sample::kMaxLength));
  const Model good(path);
  EXPECT_TRUE(runs_right(good, Sample::kMaxLength));
  EXPECT_THAT([&] { Model{damaged}; }, fails(OM2_ERROR_ARCHIVE, "does not match its hash"));
}

TEST(Library, ANewOneIsNeverTakenForAnOldOne) {
  Sample sample;
  const ArchiveReader archive(sample.write());
  std::vector<Library> libraries;
  std::set<om2_kernel> addresses;
  for (int i = 0; i < 20; ++i) {  // Each gets the descriptor number that the last one had.
    libraries.emplace_back(archive.kernel_library(archive.targets()[0]).view);
    addresses.insert(libraries.back().function<om2_kernel>("om2_kernel_add"));
  }
  EXPECT_EQ(addresses.size(), libraries.size());
}

TEST(Model, RunsOnManyThreadsAtOnce) {
  Sample sample;
  const Model model = sample.load();
  std::vector<std::jthread> threads(6);
  for (int64_t t = 0; t < std::ssize(threads); ++t) {
    threads[t] = std::jthread([&, t] {
      for (int64_t i = 0; i < 100; ++i) EXPECT_TRUE(runs_right(model, 2000 * t + 31 * i));
    });
  }
}

TEST(Model, RunsAndLoadsInTheChildOfAFork) {
  Sample sample;
  const std::string path = sample.write();
  const Model model(path);
  ASSERT_TRUE(runs_right(model, Sample::kMaxLength));  // Starts the workers.
  const pid_t child = fork();
  if (child == 0) {
    _exit(runs_right(model, Sample::kMaxLength) && runs_right(Model(path), 9000) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace om2::test
