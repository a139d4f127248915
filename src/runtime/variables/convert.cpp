#include "runtime/variables/convert.h"

#include <cstring>
#include <type_traits>

#include "base/element_tags.h"
#include "base/error.h"
#include "kernels/elements.h"
#include "runtime/float_environment.h"
#include "runtime/thread_pool.h"

namespace om2::runtime {
namespace {

using Run = Rearrangement::Run;

constexpr int64_t kCyclesPerElement = 2;

template <class Visit>
void with_tag(ElementType type, const Visit& visit) {
  switch (type) {
#define OM2_CASE(NAME)                                                      \
  case ElementType::k##NAME:                                                \
    if constexpr (kernels::NAME::kBits >= 8) return visit(kernels::NAME{}); \
    break;
    OM2_NUMERIC_TYPES(OM2_CASE)
#undef OM2_CASE
    default:
      break;
  }
  throw_internal("a variable has an element type that cannot be converted");
}

/// Holds every value of `Tag` exactly. Going through it, n types need 4n loops and not n squared.
template <class Tag>
using Wide = std::conditional_t<std::is_floating_point_v<typename Tag::Value> ||
                                    std::is_same_v<typename Tag::Value, kernels::u64>,
                                typename Tag::Value, kernels::i64>;

template <class Tag>
void read_run(const Run& run, const std::byte* source, void* wide) {
  for (int64_t i = 0; i < run.count; ++i) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number.
    static_cast<Wide<Tag>*>(wide)[i] = Tag::read(source, run.source + i * run.source_stride);
  }
}

template <class Tag, class Number>
void write_run(const Run& run, const void* wide, std::byte* target) {
  for (int64_t i = 0; i < run.count; ++i) {
    Tag::write(target, run.target + i, Tag::from(static_cast<const Number*>(wide)[i]));
  }
}

template <size_t kBytes>
void copy_run(const Run& run, const std::byte* source, std::byte* target) {
  source += run.source * kBytes;
  target += run.target * kBytes;
  if (run.source_stride == 1) {
    std::memcpy(target, source, run.count * kBytes);
    return;
  }
  for (int64_t i = 0; i < run.count; ++i) {
    std::memcpy(target + i * kBytes, source + i * run.source_stride * int64_t{kBytes}, kBytes);
  }
}

/// Either `copy`, or `read` and then `write`.
struct Conversion {
  const Rearrangement& moves;
  const std::byte* source;
  std::byte* target;
  int64_t target_width;
  void (*copy)(const Run&, const std::byte*, std::byte*) = nullptr;
  void (*read)(const Run&, const std::byte*, void*) = nullptr;
  void (*write)(const Run&, const void*, std::byte*) = nullptr;

  void operator()(int64_t begin, int64_t end, void* wide) const {
    moves.for_each_run(begin, end, [&](const Run& run) {
      if (copy != nullptr) {
        copy(run, source, target);
      } else {
        read(run, source, wide);
        write(run, wide, target);
      }
      std::memset(target + (run.target + run.count) * target_width, 0, run.padding * target_width);
    });
  }
};

}  // namespace

void convert(const Rearrangement& moves, ElementType from, const std::byte* source, ElementType to,
             std::byte* target, int threads) {
  const int64_t runs = moves.run_count();
  if (runs == 0) return;
  Conversion conversion{moves, source, target, bits_of(to) / 8};
  with_tag(from, [&]<class From>(From /*tag*/) {
    if (from == to) conversion.copy = copy_run<From::kBits / 8>;
    conversion.read = read_run<From>;
    with_tag(to, [&]<class To>(To /*tag*/) { conversion.write = write_run<To, Wide<From>>; });
  });
  const DefaultFloatEnvironment float_environment;
  Team team;
  const Team::Shift shift(team, ThreadPool::global(), threads);
  team.parallel(
      runs, moves.target_elements() / runs * kCyclesPerElement,
      Rearrangement::kLongestRun * sizeof(int64_t),
      [](const void* context, int64_t begin, int64_t end, void* scratch) {
        (*static_cast<const Conversion*>(context))(begin, end, scratch);
      },
      &conversion);
}

}  // namespace om2::runtime
