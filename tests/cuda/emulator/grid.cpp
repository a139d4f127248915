// A fiber runs one thread after another until one has to wait. So a kernel without barriers is a
// plain loop. swapcontext would cost a system call for each switch.
#include "grid.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <mutex>
#include <vector>

#include "base/error.h"

namespace om2::emulator {
namespace {

constexpr int kWarp = 32;
constexpr int kMostThreads = 1024;
constexpr size_t kMostWords = 512;

using Context = std::array<void*, 5>;

struct Fiber {
  Context start;
  std::array<char, size_t{256} << 10> stack;
};

using Barrier = std::vector<Context*>;  // Those who wait.

struct Warp {
  Barrier barrier;
  std::array<std::array<LaneData, kWarp>, 2> lanes;  // Some may be a meeting ahead of the others.
  int turn = 0;
};

struct Block {
  ModuleState* state;
  void* kernel;
  std::array<int64_t, kMostWords> words;
  void (*call)();
  int threads, started, finished;
  Barrier barrier;
  std::array<Warp, kMostThreads / kWarp> warps;
  std::vector<Context*> ready;
  Context scheduler;
};

std::mutex one_grid;  // Guards these, and each module's state and shared memory.
Block block;
std::vector<std::unique_ptr<Fiber>> fibers;

[[gnu::noinline, noreturn]] void jump_to(Context& context) { __builtin_longjmp(context.data(), 1); }

[[gnu::noinline]] void switch_to(Context& next, Context& saved) {
  if (__builtin_setjmp(saved.data()) == 0) jump_to(next);
}

/// A kernel finds its parameter at the start of any larger one.
template <size_t kWords>
void call_kernel() {
  using Parameter = std::array<int64_t, kWords>;
  Parameter words;
  std::memcpy(words.data(), block.words.data(), sizeof(words));
  reinterpret_cast<void (*)(Parameter)>(block.kernel)(words);
}

void fiber_main() {
  if (__builtin_setjmp(fibers.back()->start.data()) == 0) jump_to(block.scheduler);
  while (block.started < block.threads) {
    block.state->thread = block.started++;
    block.call();
    ++block.finished;
  }
  jump_to(block.scheduler);
}

[[gnu::noinline]] void add_fiber() {
  Fiber& fiber = *fibers.emplace_back(std::make_unique_for_overwrite<Fiber>());
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_size = fiber.stack.size()};
  context.uc_link = nullptr;
  makecontext(&context, fiber_main, 0);
  if (__builtin_setjmp(block.scheduler.data()) == 0) setcontext(&context);
}

/// Tells whether this thread came last.
bool meet(Barrier& barrier, size_t threads) {
  if (barrier.size() + 1 == threads) {
    block.ready.insert(block.ready.end(), barrier.begin(), barrier.end());
    barrier.clear();
    return true;
  }
  const int thread = block.state->thread;
  Context parked;
  barrier.push_back(&parked);
  switch_to(block.scheduler, parked);
  block.state->thread = thread;
  return false;
}

const LaneData* meet_warp(const LaneData& mine) {
  Warp& warp = block.warps[block.state->thread / kWarp];
  auto& lanes = warp.lanes[warp.turn];
  lanes[block.state->thread % kWarp] = mine;
  if (meet(warp.barrier, kWarp)) warp.turn ^= 1;
  return lanes.data();
}

/// The last to become ready goes first, so each warp runs as far ahead as it can and races show.
void run_block() {
  block.started = block.finished = 0;
  for (size_t used = 0; block.finished < block.threads;) {
    if (!block.ready.empty()) {
      Context* next = block.ready.back();
      block.ready.pop_back();
      switch_to(*next, block.scheduler);
    } else if (block.started < block.threads) {
      if (used == fibers.size()) add_fiber();
      switch_to(fibers[used++]->start, block.scheduler);
    } else {
      block.barrier.clear();
      for (Warp& warp : block.warps) warp.barrier.clear();
      throw_internal("some threads of a kernel never reach a barrier at which others wait");
    }
  }
}

}  // namespace

void run_grid(ModuleState& state, void* kernel, om2_cuda_grid grid,
              std::span<const int64_t> words) {
  require_invariant(grid.blocks >= 0 && grid.blocks <= INT32_MAX, "a grid is out of range");
  if (grid.blocks == 0) return;
  require_invariant(grid.threads > 0 && grid.threads <= kMostThreads, "a block is out of range");
  require_invariant(words.size() <= kMostWords, "a kernel has too many arguments");

  const std::scoped_lock lock(one_grid);
  block.state = &state;
  block.kernel = kernel;
  block.words.fill(-1);
  std::ranges::copy(words, block.words.begin());
  block.call = words.size() <= 12   ? call_kernel<16>
               : words.size() <= 60 ? call_kernel<64>
                                    : call_kernel<kMostWords>;
  block.threads = static_cast<int>(grid.threads);
  state.blocks = grid.blocks;
  state.meet_block = [] { meet(block.barrier, block.threads); };
  state.meet_warp = meet_warp;
  std::fill(state.shared_begin, state.shared_end, '\xFF');
  // Backwards, since a GPU promises no order.
  for (state.block = grid.blocks - 1; state.block >= 0; --state.block) run_block();
}

}  // namespace om2::emulator
