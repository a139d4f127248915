#include "kernels/elements.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <vector>

namespace om2::kernels {
namespace {

/// A narrow float, with its facts as ml_dtypes gives them.
struct Format {
  const char* name;
  int bits;
  float (*decode)(u64);
  u64 (*encode)(double);
  float (*from_float)(float);
  float (*from_double)(double);
  float least, largest, overflow;
  u64 nan;
};

template <class E>
Format format(const char* name, float least, float largest, float overflow, u64 nan) {
  return {name,
          E::kBits,
          E::from_bits,
          E::to_bits,
          [](float x) { return E::from(x); },
          [](double x) { return E::from(x); },
          least,
          largest,
          overflow,
          nan};
}

void expect_cast(const Format& given, float x, float expected) {
  for (const float sign : {1.0F, -1.0F}) {
    for (const float got : {given.from_float(sign * x), given.from_double(sign * x)}) {
      ASSERT_TRUE(is_nan(expected) ? is_nan(got) : got == sign * expected)
          << sign * x << " gave " << got;
    }
  }
}

TEST(Elements, NarrowFloatsRoundToNearestEven) {
  const Format formats[] = {
      format<F16>("f16", 0x1p-24F, 65504, INFINITY, 0x7E00),
      format<BF16>("bf16", 0x1p-133F, 0x1.FEp127F, INFINITY, 0x7FC0),
      format<F8E4M3FN>("e4m3fn", 0x1p-9F, 448, NAN, 0x7F),
      format<F8E4M3FNUZ>("e4m3fnuz", 0x1p-10F, 240, NAN, 0x80),
      format<F8E5M2>("e5m2", 0x1p-16F, 57344, INFINITY, 0x7E),
      format<F8E5M2FNUZ>("e5m2fnuz", 0x1p-17F, 57344, NAN, 0x80),
      format<F6E2M3>("e2m3", 0.125F, 7.5F, 7.5F, 0x20),
      format<F6E3M2>("e3m2", 0.0625F, 28, 28, 0x20),
      format<F4E2M1>("e2m1", 0.5F, 6, 6, 0x8),
  };
  for (const Format& given : formats) {
    SCOPED_TRACE(given.name);
    const u64 sign = u64{1} << (given.bits - 1);
    u64 code = 1;
    for (; code < sign && std::isfinite(given.decode(code)) && !HasFailure(); ++code) {
      const float low = given.decode(code - 1);
      const float high = given.decode(code);
      const float middle = low + (high - low) / 2;
      ASSERT_TRUE(given.encode(high) == code && given.encode(-high) == sign + code) << code;
      expect_cast(given, middle, code % 2 == 0 ? high : low);
      expect_cast(given, std::nextafter(middle, low), low);
      expect_cast(given, std::nextafter(middle, high), high);
      // Going through float would make this a tie.
      ASSERT_EQ(given.from_double(std::nextafter(double{middle}, 1e300)), high);
    }
    EXPECT_EQ(given.decode(1), given.least);
    EXPECT_EQ(given.decode(code - 1), given.largest);
    expect_cast(given, given.largest * 1.25F, given.overflow);
    expect_cast(given, INFINITY, given.overflow);
    EXPECT_EQ(given.encode(NAN), given.nan);
    if (given.bits >= 8) expect_cast(given, NAN, NAN);
  }
}

TEST(Elements, CastsAreDefinedForEveryInput) {
  const std::pair<i64, i64> cases[] = {
      {I32::from(-2.9F), -2},
      {I32::from(NAN), 0},
      {I32::from(1e20), INT32_MAX},
      {I64::from(-INFINITY), INT64_MIN},
      {U64::from(0x1.8p63) >> 62, 3},
      {U32::from(4e9F), 4'000'000'000},
      {I8::from(i16{200}), -56},
      {U8::from(-1.0F), 255},
      {I4::from(9), -7},
      {U4::from(-1.5F), 15},
      {I2::from(2), -2},
      {U2::from(true), 1},
      {Bool::from(NAN), 1},
      {Bool::from(-0.0), 0},
      {Bool::from(i64{1} << 40), 1},
      {Bool::read("\2", 0), 1},
      {I8::to_bits(-1), 255},
      {I4::to_bits(-1), 15},
      {F8E4M3FNUZ::to_bits(-0.0F), 0},
      {F8E8M0::to_bits(0), 0},
      {F8E8M0::to_bits(1), 127},
      {F8E8M0::to_bits(1.0001), 128},
      {F8E8M0::to_bits(0x1.1p127), 255},
      {F8E8M0::from(1e-60) == 0x1p-127F, 1},
      {is_nan(F8E8M0::from(NAN)), 1},
      // Just past a tie, by less than a double can hold.
      {I64::from(BF16::from((i64{257} << 52) + 1)), i64{258} << 52},
  };
  for (const auto& row : cases) EXPECT_EQ(row.first, row.second) << "case " << &row - cases;
}

template <class E>
std::vector<u8> packed(const std::vector<u64>& codes) {
  std::vector<u8> bytes((codes.size() * E::kBits + 7) / 8, 0xFF);
  // Backwards, so that a write which damages the next element shows.
  for (i64 i = std::ssize(codes) - 1; i >= 0; --i)
    E::write(bytes.data(), i, E::from_bits(codes[i]));
  for (i64 i = 0; i < std::ssize(codes); ++i)
    EXPECT_EQ(E::to_bits(E::read(bytes.data(), i)), codes[i]);
  return bytes;
}

TEST(Elements, ArePackedLowBitsFirst) {
  using Bytes = std::vector<u8>;
  EXPECT_EQ(packed<I4>({1, 0xE, 3}), (Bytes{0xE1, 0xF3}));
  EXPECT_EQ(packed<U2>({0, 1, 2, 3, 0}), (Bytes{0xE4, 0xFC}));
  EXPECT_EQ(packed<F6E2M3>({0x01, 0x3F, 0x01, 0x3F, 0x15}), (Bytes{0xC1, 0x1F, 0xFC, 0xD5}));
  EXPECT_EQ(packed<F16>({0x3C01, 0x8001}), (Bytes{0x01, 0x3C, 0x01, 0x80}));
}

template <class E>
void expect_only_used_lanes_move() {
  const Vec values =
      floats_by_lane(AllLanes{}, [](int lane) { return 0.1F * static_cast<float>(lane + 1); });
  for (int count = 1; count <= kLanes; ++count) {
    std::vector<u16> memory(kLanes + 2, 0xFFFF);
    E::write(memory.data(), 1, values, SomeLanes{count});
    EXPECT_TRUE(memory[0] == 0xFFFF && memory[count + 1] == 0xFFFF);
    const Vec back = E::read(memory.data(), 1, SomeLanes{count});
    for (int lane = 0; lane < kLanes; ++lane)
      EXPECT_EQ(back[lane], lane < count ? E::from(double{values[lane]}) : 0);
  }
}

TEST(Elements, HalvesMoveAsVectors) {
  expect_only_used_lanes_move<F16>();
  expect_only_used_lanes_move<BF16>();
}

}  // namespace
}  // namespace om2::kernels
