// Times the heavy kernels on layers of real models, on one thread, as a share of the multiply-add
// peak. As in a model, the weights come from memory and not from a cache.
//   bench_kernels [PART_OF_A_NAME]
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <vector>

#include "kernels/attention.h"
#include "kernels/conv.h"
#include "kernels/depthwise.h"
#include "kernels/layer_shapes.h"
#include "kernels/matmul.h"
#include "kernels/winograd.h"

namespace om2::kernels::test {
namespace {

constexpr i64 kWeightFloats = i64{32} << 20, kActivationFloats = i64{4} << 20;

/// Weights lie on small pages, as a mapped file does; a workspace on huge ones.
float* floats(i64 count, int advice) {
  constexpr i64 kHugePage = i64{2} << 20;
  auto* data = static_cast<float*>(std::aligned_alloc(kHugePage, count * 4));
  madvise(data, count * 4, advice);
  for (i64 i = 0; i < count; ++i) data[i] = static_cast<float>(i * 7919 % 201 - 100) / 400;
  return data;
}

struct Memory {
  float* weights = floats(kWeightFloats, MADV_NOHUGEPAGE);
  float* x = floats(kActivationFloats, MADV_HUGEPAGE);
  float* y = floats(kActivationFloats, MADV_HUGEPAGE);
  float* bias = floats(kActivationFloats / 8, MADV_HUGEPAGE);
  float* scratch = floats(kActivationFloats, MADV_HUGEPAGE);
};

const Memory& memory() {
  static const Memory kMemory;
  return kMemory;
}

const om2_kernel_call kCall{
    .struct_size = sizeof kCall,
    .threads = 1,
    .parallel = [](Call, om2_i64 blocks, om2_i64, om2_i64, om2_block_function function,
                   const void* context) { function(context, 0, blocks, memory().scratch); }};

/// Adds a bias, clips and stores.
template <i64 RowStride, i64 BatchStride = 0>
auto clipping_sink() {
  return [y = memory().y, bias = memory().bias](i64 batch, i64 row) {
    return [bias, target = y + batch * BatchStride + row * RowStride](i64 column, Vec sum,
                                                                      auto lanes) {
      const Vec value = sum + load(bias + column, lanes);
      store(target + column, min(max(value, Vec{}), splat(6.0F)), lanes);
    };
  };
}

struct Layer {
  const char* name;
  i64 multiply_adds, weights;
  std::function<void(const float* weights)> run;
};

template <i64 M, i64 N, i64 K, class Shape = FixedMatmul<OpenMatmul{1, M, N, K, K}>>
Layer dense(const char* name, Shape shape = {}) {
  return {name, M * N * K, packed_size(K, N), [shape](const float* weights) {
            matmul_packed(
                &kCall, shape, [x = memory().x](i64) { return x; },
                [weights](i64) { return weights; }, clipping_sink<N>());
          }};
}

template <i64 Size, i64 In, i64 Out, i64 Kernel, i64 Stride = 1, i64 Groups = 1>
Layer square_conv(const char* name) {
  constexpr Filter kFilter{Groups, In, Out, {1, Kernel, Kernel}, {1, Stride, Stride}};
  constexpr i64 kPad = Kernel % 2 * Kernel / 2, kDepth = Kernel * Kernel * In;
  using Shape = FixedConv<kFilter, Image{1, {1, Size, Size}, {0, kPad, kPad}}>;
  return {name, Shape::kAll.pixels() * Groups * Out * kDepth, Groups * packed_size(kDepth, Out),
          [](const float* weights) {
            if constexpr (suits_depthwise(In, Out)) {
              depthwise(&kCall, Shape{}, memory().x, weights, clipping_sink<Groups * Out>());
            } else {
              conv(&kCall, Shape{}, memory().x, weights, clipping_sink<Groups * Out>());
            }
          }};
}

/// Its rate counts the multiply-adds of the plain convolution.
template <int Side, i64 Size, i64 In, i64 Out>
Layer winograd_conv(const char* name) {
  using Shape = FixedConv<Filter{1, In, Out, {1, 3, 3}}, Image{1, {1, Size, Size}, {0, 1, 1}}>;
  return {name, Size * Size * 9 * In * Out, winograd_weight_count(Side, In, Out),
          [](const float* weights) {
            winograd<Side>(&kCall, Shape{}, memory().x, weights, clipping_sink<Out>());
          }};
}

template <i64 Heads, i64 M, i64 T, i64 Depth>
Layer self_attention(const char* name) {
  constexpr i64 kRow = 3 * Heads * Depth;
  using Shape = FixedAttention<OpenAttention{Heads, M, T, Depth, Depth, kRow, kRow, 1, kRow}>;
  return {name, 2 * Heads * M * T * Depth, 0, [](const float*) {
            const auto part = [](i64 which) {
              return
                  [x = memory().x + which * Heads * Depth](i64 head) { return x + head * Depth; };
            };
            const auto score = [mask = memory().bias](i64, i64) {
              return [mask](i64 key, Vec dot, auto lanes) {
                return dot * 0.125F + load(mask + key, lanes);
              };
            };
            attention<false>(&kCall, Shape{}, part(0), part(1), part(2), score,
                             clipping_sink<Heads * Depth, Depth>());
          }};
}

std::vector<Layer> layers() {
  return {
      dense<128, 2304, 768>("bert qkv"),
      dense<128, 3072, 768>("bert up"),
      dense<128, 768, 3072>("bert down"),
      dense<128, 768, 3072>("bert down, open", OpenMatmul{1, 128, 768, 3072, 3072}),
      dense<16, 1536, 384>("minilm up 16"),
      dense<128, 1536, 384>("minilm up 128"),
      dense<1024, 384, 1536>("minilm down 1024"),
      dense<1, 3072, 768>("decode up"),
      dense<3136, 256, 64>("resnet 56 up"),
      dense<196, 256, 1024>("resnet 14 down"),
      dense<49, 2048, 512>("resnet 7 up"),
      square_conv<224, 3, 64, 7, 2>("resnet stem"),
      square_conv<56, 64, 64, 3>("resnet 56 3x3"),
      square_conv<14, 256, 256, 3>("resnet 14 3x3"),
      square_conv<7, 512, 512, 3>("resnet 7 3x3"),
      winograd_conv<4, 56, 64, 64>("winograd 4, 56"),
      winograd_conv<4, 28, 128, 128>("winograd 4, 28"),
      winograd_conv<4, 14, 256, 256>("winograd 4, 14"),
      winograd_conv<2, 14, 256, 256>("winograd 2, 14"),
      winograd_conv<4, 7, 512, 512>("winograd 4, 7"),
      winograd_conv<2, 7, 512, 512>("winograd 2, 7"),
      winograd_conv<4, 160, 16, 16>("winograd 4, 160"),
      winograd_conv<4, 80, 32, 32>("winograd 4, 80"),
      square_conv<160, 16, 16, 3>("yolo 160 3x3"),
      square_conv<28, 512, 1024, 1, 2>("resnet 28 shortcut"),
      square_conv<56, 4, 4, 3, 1, 32>("resnext 56 3x3"),
      square_conv<28, 8, 8, 3, 1, 32>("resnext 28 3x3"),
      square_conv<224, 3, 768, 16, 16>("vit patches"),
      square_conv<224, 3, 32, 3, 2>("mobilenet stem"),
      dense<12544, 16, 32>("mobilenet 112 project"),
      dense<12544, 96, 16>("mobilenet 112 expand"),
      dense<3136, 24, 144>("mobilenet 56 project"),
      dense<196, 384, 64>("mobilenet 14 expand"),
      square_conv<112, 1, 1, 3, 1, 32>("depthwise 112"),
      square_conv<112, 1, 1, 3, 2, 96>("depthwise 112 / 2"),
      square_conv<14, 1, 1, 3, 1, 384>("depthwise 14"),
      square_conv<14, 1, 1, 5, 1, 672>("depthwise 14 5x5"),
      self_attention<12, 16, 16, 32>("attention minilm 16"),
      self_attention<12, 128, 128, 32>("attention minilm 128"),
      self_attention<12, 197, 197, 64>("attention vit"),
      self_attention<6, 1500, 1500, 64>("attention whisper"),
      self_attention<12, 1, 500, 64>("attention decode"),
  };
}

double seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Multiply-adds per second.
double peak_rate() {
  constexpr int kSteps = 100'000, kSums = 12;
  const auto spin = [] {
    Vec sums[kSums];
    const Vec factor = load(memory().bias);
#pragma GCC unroll 12
    for (i64 i = 0; i < kSums; ++i) sums[i] = load(memory().x + i);
    for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
      for (Vec& sum : sums) sum = multiply_add(sum, factor, factor);
    }
#pragma GCC unroll 12
    for (i64 i = 0; i < kSums; ++i) store(memory().y + i, sums[i]);
  };
  return double{kSteps} * kSums * kLanes / std::min({seconds(spin), seconds(spin), seconds(spin)});
}

/// The peak is measured beside each layer, since a core's speed drifts.
void measure(const Layer& layer) {
  static i64 next_weights = 0;
  std::vector<double> times;
  const double peak_before = peak_rate();
  double total = 0;
  while (total < 0.1 || times.size() < 5) {
    if (next_weights + layer.weights > kWeightFloats) next_weights = 0;
    times.push_back(seconds([&] { layer.run(memory().weights + next_weights); }));
    next_weights += layer.weights;
    total += times.back();
  }
  std::sort(times.begin(), times.end());
  const double time = times[times.size() / 2], rate = layer.multiply_adds / time;
  std::printf("%-26s %9.1f us %6.1f GFLOP/s %4.0f%% of peak\n", layer.name, time * 1e6,
              2 * rate / 1e9, 100 * rate / std::max(peak_before, peak_rate()));
}

}  // namespace
}  // namespace om2::kernels::test

int main(int argc, char** argv) {
  const std::string_view wanted = argc > 1 ? argv[1] : "";
  for (const auto& layer : om2::kernels::test::layers()) {
    if (std::string_view(layer.name).find(wanted) != std::string_view::npos) measure(layer);
  }
}
