#include "kernels/conv.h"

#include <gtest/gtest.h>

#include "kernels/depthwise.h"
#include "kernels/product_check.h"

namespace om2::kernels::test {
namespace {

using Kernel = std::function<void(Call, const float* x, const float* packed, RecordingSink)>;

constexpr bool is_depthwise(const Filter& f) {
  return suits_depthwise(f.in_channels, f.out_channels);
}

void check_kernel(const char* why, const Filter& f, const Image& image, const Kernel& kernel) {
  SCOPED_TRACE(testing::Message() << why << ": " << image.size.h << "x" << image.size.w);
  const Geometry g = geometry(f, image);
  const i64 k = f.kernel.d * f.kernel.h * f.kernel.w * f.in_channels;
  const i64 matrix = packed_size(k, (is_depthwise(f) ? f.groups : 1) * f.out_channels);
  const Fenced packed(is_depthwise(f) ? matrix : f.groups * matrix);
  const auto weight = [&](i64 group, i64 row, i64 column) {
    return packed[is_depthwise(f) ? packed_index(k, row, group * f.out_channels + column)
                                  : group * matrix + packed_index(k, row, column)];
  };
  for (const Fenced::Side side : {Fenced::Side::kStart, Fenced::Side::kEnd}) {
    const Fenced x(greater(g.batch * g.x_batch - image.gap, 0), side);
    expect_product(reference_conv(f, g, x.data(), weight), g.pixels(), f.groups * f.out_channels,
                   [&](Call call, RecordingSink y) { kernel(call, x.data(), packed.data(), y); });
  }
}

template <Filter F>
Kernel kernel_for(auto shape) {
  return [shape](Call call, const float* x, const float* packed, RecordingSink sink) {
    if constexpr (is_depthwise(F)) {
      depthwise(call, shape, x, packed, sink);
    } else {
      conv(call, shape, x, packed, sink);
    }
  };
}

constexpr Image kPlanes[] = {
    {.batch = 0, .size = {1, 5, 5}},
    {.size = {1, 0, 0}, .pad = {0, 4, 4}},              // Nothing but padding.
    {.size = {1, 1, 1}, .pad = {0, 3, 3}},              // Both borders under one kernel.
    {.batch = 2, .size = {1, 7, 7}, .pad = {0, 1, 1}},  // Tiles cross lines and images.
    {.size = {1, 9, 41}, .pad = {0, 2, 3}},             // Tiles that miss the borders.
    {.size = {1, 8, 20}, .pad = {0, 1, 1}, .gap = 5},   // Part of a wider tensor.
    {.size = {1, 12, 23}, .pad = {0, -1, -2}},          // Cropping.
};
constexpr Image kLines[] = {
    {.batch = 2, .size = {1, 1, 700}},
    {.size = {1, 1, 300}, .pad = {0, 0, 200}},
};
constexpr Image kVolumes[] = {{.batch = 2, .size = {5, 4, 11}, .pad = {2, 1, 1}}};

template <Filter F>
void check_open(const char* why, const auto& images) {
  for (const Image& image : images) {
    check_kernel(why, F, image, kernel_for<F>(OpenConv<F>{{}, geometry(F, image)}));
  }
}

template <Filter F, Image X>
void check_fixed(const char* why) {
  check_kernel(why, F, X, kernel_for<F>(FixedConv<F, X>{}));
}

TEST(Conv, AgreesWithReference) {
  check_open<Filter{1, 70, 20, {1, 3, 3}}>("a block of k ends inside a tap", kPlanes);
  check_open<Filter{1, 3, 32, {1, 7, 7}, {1, 2, 2}}>("a stem joins taps", kPlanes);
  check_open<Filter{1, 17, 50, {1, 1, 1}, {1, 2, 2}}>("strided pointwise", kPlanes);
  check_open<Filter{3, 5, 6, {1, 3, 2}, {1, 1, 2}, {1, 2, 3}}>("groups, dilated", kPlanes);
  check_open<Filter{1, 1, 9, {1, 1, 601}, {1, 1, 7}}>("a block of k ends inside a line", kLines);
  check_open<Filter{2, 4, 16, {2, 3, 3}, {2, 1, 1}, {3, 1, 1}}>("three axes", kVolumes);
  check_open<Filter{1, 0, 4, {1, 1, 3}}>("no input channels", kLines);
}

TEST(Conv, TakesFixedShapes) {
  check_fixed<Filter{1, 16, 64, {1, 3, 3}}, Image{1, {1, 7, 7}, {0, 1, 1}}>("a 7x7 map");
  check_fixed<Filter{2, 3, 27, {1, 3, 3}}, Image{1, {1, 13, 13}, {0, 1, 1}}>("a short k");
  check_fixed<Filter{1, 3, 8, {1, 16, 16}, {1, 16, 16}}, Image{1, {1, 16, 16}}>("one patch");
}

TEST(Depthwise, AgreesWithReference) {
  check_open<Filter{32, 1, 1, {1, 3, 3}}>("whole vectors", kPlanes);
  check_open<Filter{275, 1, 1, {1, 5, 5}, {1, 2, 2}}>("two chunks and a tail", kPlanes);
  check_open<Filter{3, 1, 1, {1, 2, 3}, {1, 1, 2}, {1, 3, 2}}>("dilated", kPlanes);
  check_open<Filter{20, 1, 1, {1, 1, 31}}>("more taps than registers", kLines);
  check_open<Filter{16, 1, 1, {3, 2, 2}, {2, 1, 3}}>("three axes, skipping inputs", kVolumes);
}

TEST(Depthwise, ServesNarrowGroups) {
  check_open<Filter{9, 4, 4, {1, 3, 3}}>("groups within a vector, and a tail", kPlanes);
  check_open<Filter{3, 8, 8, {1, 3, 3}, {1, 2, 2}}>("groups of eight", kPlanes);
  check_open<Filter{5, 2, 2, {1, 1, 9}}>("pairs", kLines);
}

TEST(Depthwise, TakesFixedShapes) {
  check_fixed<Filter{48, 1, 1, {1, 3, 3}}, Image{1, {1, 14, 14}, {0, 1, 1}}>("spans of seven");
  check_fixed<Filter{8, 1, 1, {1, 5, 5}}, Image{1, {1, 3, 19}, {0, 2, 2}}>("spans overlap");
  check_fixed<Filter{16, 1, 1, {1, 3, 3}, {1, 2, 2}}, Image{2, {1, 3, 3}}>("one pixel");
}

}  // namespace
}  // namespace om2::kernels::test
