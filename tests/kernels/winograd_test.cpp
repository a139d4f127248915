#include "kernels/winograd.h"

#include <gtest/gtest.h>

#include "kernels/product_check.h"

namespace om2::kernels::test {
namespace {

template <int Side, Filter F>
void check(const Image& image, auto shape) {
  SCOPED_TRACE(testing::Message() << "side " << Side << ", " << image.size.h << "x"
                                  << image.size.w);
  const Geometry g = geometry(F, image);
  const Fenced weights(9 * F.in_channels * F.out_channels);
  const Fenced packed(winograd_weight_count(Side, F.in_channels, F.out_channels));
  const auto weight = [&](i64, i64 k, i64 n) { return weights[k * F.out_channels + n]; };
  winograd_weights(
      Side, F.in_channels, F.out_channels,
      [&](i64 n, i64 c, i64 h, i64 w) { return weight(0, (h * 3 + w) * F.in_channels + c, n); },
      packed.data());
  const Fenced x(greater(g.batch * g.x_batch - image.gap, 0));
  expect_product(reference_conv(F, g, x.data(), weight), g.pixels(), F.out_channels,
                 [&](Call call, RecordingSink sink) {
                   winograd<Side>(call, shape, x.data(), packed.data(), sink);
                 });
}

TEST(Winograd, AgreesWithReference) {
  constexpr Filter kOdd{1, 19, 101, {1, 3, 3}};
  constexpr Image kImages[] = {
      {.batch = 0, .size = {1, 5, 5}},
      {.size = {1, 1, 1}, .pad = {0, 1, 1}},              // One patch, mostly padding.
      {.batch = 3, .size = {1, 7, 7}, .pad = {0, 1, 1}},  // Patches overhang each image.
      {.size = {1, 31, 38}, .pad = {0, 2, 0}, .gap = 5},  // Several blocks of patches.
      {.size = {1, 12, 23}, .pad = {0, -1, -2}},          // Cropping.
  };
  for (const Image& image : kImages) {
    check<2, kOdd>(image, OpenConv<kOdd>{{}, geometry(kOdd, image)});
    check<4, kOdd>(image, OpenConv<kOdd>{{}, geometry(kOdd, image)});
  }
}

TEST(Winograd, StaysAccurateOverManyChannels) {
  constexpr Filter kDeep{1, 256, 32, {1, 3, 3}};
  constexpr Image kMap{1, {1, 14, 14}, {0, 1, 1}};
  check<4, kDeep>(kMap, FixedConv<kDeep, kMap>{});
}

TEST(Winograd, IsChosenWhereItPays) {
  EXPECT_EQ(winograd_side(1, 56, 56, 64, 64), 4);
  EXPECT_EQ(winograd_side(1, 7, 7, 512, 512), 2) << "four patches would wait for the weights";
  EXPECT_EQ(winograd_side(8, 7, 7, 512, 512), 4) << "a batch shares them";
  EXPECT_EQ(winograd_side(1, 2, 2, 512, 512), 0);
  EXPECT_EQ(winograd_side(1, 224, 224, 3, 64), 0) << "the transforms would outweigh the product";
}

}  // namespace
}  // namespace om2::kernels::test
