#include "kernels/matmul.h"

#include <gtest/gtest.h>

#include "kernels/product_check.h"

namespace om2::kernels::test {
namespace {

std::vector<double> reference(const OpenMatmul& s, const std::function<const float*(i64)>& a_of,
                              const std::function<float(i64, i64, i64)>& b) {
  std::vector<double> c(s.batch * s.m * s.n);
  for (i64 batch = 0; batch < s.batch; ++batch) {
    const float* const a = a_of(batch);
    for (i64 column = 0; column < s.n; ++column) {
      for (i64 k = 0; k < s.k; ++k) {
        const double factor = b(batch, k, column);
        for (i64 row = 0; row < s.m; ++row) {
          c[(batch * s.m + row) * s.n + column] += a[row * s.a_row + k] * factor;
        }
      }
    }
  }
  return c;
}

/// Matrices that follow each other, each just long enough for its last element.
struct Matrices {
  const float* first;
  i64 size;
  const float* operator()(i64 batch) const { return first + batch * size; }
};

i64 span(i64 rows, i64 row_stride, i64 columns, i64 column_stride) {
  return rows * columns == 0 ? 0 : (rows - 1) * row_stride + (columns - 1) * column_stride + 1;
}

template <bool Packed>
void check(const char* why, const OpenMatmul& s, auto shape) {
  SCOPED_TRACE(testing::Message() << why << ": " << s.m << "x" << s.n << "x" << s.k);
  const i64 a_size = span(s.m, s.a_row, s.k, 1);
  const i64 b_size = Packed ? packed_size(s.k, s.n) : span(s.k, s.b_row, s.n, s.b_col);
  const Fenced a(s.batch * a_size), b(s.batch * b_size);
  const Matrices a_of{a.data(), a_size}, b_of{b.data(), b_size};
  const auto element = [&](i64 batch, i64 k, i64 n) {
    return b_of(batch)[Packed ? packed_index(s.k, k, n) : k * s.b_row + n * s.b_col];
  };
  expect_product(reference(s, a_of, element), s.m, s.n, [&](Call call, RecordingSink sink) {
    if constexpr (Packed) {
      matmul_packed(call, shape, a_of, b_of, sink);
    } else {
      matmul(call, shape, a_of, b_of, sink);
    }
  });
}

template <bool Packed, OpenMatmul S>
void check_fixed(const char* why) {
  check<Packed>(why, S, FixedMatmul<S>{});
}

struct Case {
  const char* why;
  i64 batch, m, n, k;
};

constexpr Case kCases[] = {
    {"no batch", 0, 3, 5, 7},
    {"no rows", 2, 0, 5, 7},
    {"no columns", 2, 3, 0, 7},
    {"an empty sum is zero", 2, 7, 19, 0},
    {"one row with an empty sum", 1, 1, 19, 0},
    {"one element", 1, 1, 1, 1},
    {"one row, in blocks of columns and of k", 2, 1, 2100, 603},
    {"one column", 1, 50, 1, 90},
    {"blocks of k, the last one odd", 2, 13, 70, 1101},
    {"blocks of rows and of k", 1, 523, 20, 520},
    {"blocks of columns", 3, 9, 801, 17},
};

TEST(MatmulPacked, AgreesWithReference) {
  for (const auto& [why, batch, m, n, k] : kCases) {
    const OpenMatmul shape{batch, m, n, k, k + 3};
    check<true>(why, shape, shape);
  }
}

TEST(MatmulPacked, ServesEveryTileHeightAndWidth) {
  for (i64 m = 1; m <= 2 * kTileRows + 3; ++m) {
    for (i64 n = kLanes - 1; n < 10 * kLanes; n += kLanes) {
      const OpenMatmul shape{1, m, n, 5, 5};
      check<true>("open", shape, shape);
    }
  }
}

TEST(MatmulPacked, KeepsTheTilesThatAFixedShapeNeeds) {
  check_fixed<true, OpenMatmul{1, 1, 10, 33, 33}>("one row");
  check_fixed<true, OpenMatmul{1, 2, 3, 4, 4}>("less than a vector");
  check_fixed<true, OpenMatmul{2, 49, 64, 600, 600}>("two heights, whole vectors");
  check_fixed<true, OpenMatmul{1, 9, 100, 8, 0}>("a partial strip, rows that repeat");
  check_fixed<true, OpenMatmul{2, 131, 403, 19, 20}>("many rows and a short k");
  check_fixed<true, OpenMatmul{1, 0, 8, 8, 8}>("no rows");
  check_fixed<true, OpenMatmul{1, 4, 8, 0, 0}>("an empty sum");
}

TEST(Matmul, AgreesWithReferenceForAnyStrides) {
  for (const auto& [why, batch, m, n, k] : kCases) {
    const i64 strides[][2] = {{n + 1, 1}, {1, k + 1}, {2, 2 * k}, {0, 1}, {1, 0}, {0, 0}};
    for (const auto& [b_row, b_col] : strides) {
      SCOPED_TRACE(testing::Message() << "strides " << b_row << ", " << b_col);
      const OpenMatmul shape{batch, m, n, k, k, b_row, b_col};
      check<false>(why, shape, shape);
    }
  }
}

TEST(Matmul, TakesFixedShapes) {
  check_fixed<false, OpenMatmul{3, 1, 21, 33, 33, 1, 33}>("one row, transposed");
  check_fixed<false, OpenMatmul{3, 16, 32, 16, 16, 32, 1}>("whole tiles");
  check_fixed<false, OpenMatmul{1, 129, 5, 7, 7, 5, 1}>("many rows and a short k");
}

}  // namespace
}  // namespace om2::kernels::test
