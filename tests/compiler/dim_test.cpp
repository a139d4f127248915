#include "compiler/graph/dim.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "compiler/graph/bindings.h"
#include "compiler/graph/shape.h"

namespace om2 {
namespace {

Dim extent(int id) { return Dim::symbol(id, {0, 1000}, kUsesInputSymbol); }

TEST(Dim, SimplifiesWhatExportersWrite) {
  const Dim b = extent(0);
  const Dim s = extent(1);
  const Dim p = extent(2);
  const Dim i = Dim::index(0, b);
  const Dim j = Dim::index(1, s + p);
  const struct {
    const char* why;
    Dim given, expected;
  } cases[] = {
      {"the -1 of a Reshape", floor_div(b * s * 768, b * s * 64), 12},
      {"a divisor that is a sum", floor_div(b * (s + p) * 64, s + p), b * 64},
      {"a Slice to the end", min(INT64_MAX, s), s},
      {"a Slice from the start", max(s + INT64_MIN, 0), 0},
      {"the sizes of an Expand", select(equal(s, -1), 1, s), s},
      {"two strided layers", floor_div(floor_div(s + 1, 2) + 1, 2), floor_div(s + 3, 4)},
      {"a merged axis, split again", floor_div(i * (s + p) + j, s + p), i},
      {"an index is below its extent", less(j, s + p), 1},
  };
  for (const auto& [why, given, expected] : cases) {
    EXPECT_EQ(to_string(given), to_string(expected)) << why;
  }
}

/// A random expression, and its value worked out with plain integers.
class RandomDims {
 public:
  explicit RandomDims(unsigned seed) : random_(seed) {
    for (int64_t& value : symbols_) value = between(1, 9);
    for (size_t axis = 0; axis < 3; ++axis) indices_[axis] = between(0, symbols_[axis] - 1);
  }

  std::pair<Dim, int64_t> make(int depth) {
    const auto leaf = static_cast<int>(between(0, 2));
    if (depth == 0) {
      const int64_t number = between(-4, 8);
      const std::pair<Dim, int64_t> leaves[] = {{number, number},
                                                {extent(leaf), symbols_[leaf]},
                                                {Dim::index(leaf, extent(leaf)), indices_[leaf]}};
      return leaves[between(0, 2)];
    }
    const auto [a, x] = make(depth - 1);
    const auto [b, y] = make(static_cast<int>(between(0, depth - 1)));
    const int64_t divisor = y == 0 ? 1 : y;
    const int64_t quotient = x / divisor - (x % divisor != 0 && (x < 0) != (divisor < 0) ? 1 : 0);
    const std::pair<Dim, int64_t> results[] = {
        {a + b, x + y},
        {a - b, x - y},
        {a * b, x * y},
        {floor_div(a, y == 0 ? 1 : b), quotient},
        {floor_mod(a, y == 0 ? 1 : b), x - quotient * divisor},
        {min(a, b), std::min(x, y)},
        {max(a, b), std::max(x, y)},
        {less(a, b), x < y},
        {select(equal(a, b), a + 1, b), x == y ? x + 1 : y}};
    return results[between(0, std::ssize(results) - 1)];
  }

  Dim evaluate(const Dim& dim) const {
    return DimSubstitution(~Uses{0}, [&](const Atom& leaf) -> std::optional<Dim> {
      return (leaf.kind == Atom::Kind::kSymbol ? symbols_ : indices_)[leaf.id];
    })(dim);
  }

 private:
  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  std::mt19937 random_;
  int64_t symbols_[3] = {};
  int64_t indices_[3] = {};
};

TEST(Dim, SimplifyingKeepsTheValueAndBoundsHoldIt) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    RandomDims dims(seed);
    const auto [dim, value] = dims.make(3);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ": " << to_string(dim));
    ASSERT_EQ(to_string(dims.evaluate(dim)), std::to_string(value));
    ASSERT_LE(dim.bounds().min, value);
    ASSERT_GE(dim.bounds().max, value);
  }
}

TEST(Shape, AReshapeOfADenseTensorIsDenseWithoutDivision) {
  const Dim b = extent(0);
  const Dim s = extent(1);
  const std::vector<Shape> shapes = {{b, s, 768},   {b * s, 768},    {b, s, 12, 64},
                                     {b * s * 768}, {b * 12, s, 64}, {1, s, 3, b, 256}};
  for (const Shape& from : shapes) {
    for (const Shape& to : shapes) {
      const Index index = loop_index(from);
      EXPECT_EQ(to_string(dot(reshape_index(index, from, to), dense_strides(to))),
                to_string(dot(index, dense_strides(from))))
          << to_string(from) << " to " << to_string(to);
    }
  }
}

TEST(Bindings, SolveForTheSymbolThatLeavesNoSubtraction) {
  const Dim mask = extent(0);
  const Dim past = extent(1);
  const Dim other_past = extent(2);
  const Dim length = extent(3);
  Bindings bindings;
  EXPECT_TRUE(bindings.unify(other_past + length, mask));
  EXPECT_TRUE(bindings.unify(past + length, other_past + length));
  EXPECT_FALSE(bindings.unify(mask, past + length));
  EXPECT_FALSE(bindings.unify(past * 2, length * 3));
  EXPECT_EQ(to_string(bindings.apply(mask)), to_string(past + length));
  EXPECT_EQ(bindings.conditions().size(), 2U);
}

}  // namespace
}  // namespace om2
