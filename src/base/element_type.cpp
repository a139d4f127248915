#include "base/element_type.h"

#include "base/error.h"

namespace om2 {
namespace {

enum class Family : uint8_t { kFloat, kSigned, kUnsigned, kOther };

struct Description {
  ElementType type;
  std::string_view name;
  int bits;
  Family family;
};

using enum ElementType;
constexpr Description kTypes[] = {
    {kF32, "float32", 32, Family::kFloat},
    {kI64, "int64", 64, Family::kSigned},
    {kBool, "bool", 8, Family::kOther},
    {kI32, "int32", 32, Family::kSigned},
    {kU8, "uint8", 8, Family::kUnsigned},
    {kI8, "int8", 8, Family::kSigned},
    {kU16, "uint16", 16, Family::kUnsigned},
    {kI16, "int16", 16, Family::kSigned},
    {kString, "string", 0, Family::kOther},
    {kF16, "float16", 16, Family::kFloat},
    {kF64, "float64", 64, Family::kFloat},
    {kU32, "uint32", 32, Family::kUnsigned},
    {kU64, "uint64", 64, Family::kUnsigned},
    {kBF16, "bfloat16", 16, Family::kFloat},
    {kF8E4M3FN, "float8_e4m3fn", 8, Family::kFloat},
    {kF8E4M3FNUZ, "float8_e4m3fnuz", 8, Family::kFloat},
    {kF8E5M2, "float8_e5m2", 8, Family::kFloat},
    {kF8E5M2FNUZ, "float8_e5m2fnuz", 8, Family::kFloat},
    {kU4, "uint4", 4, Family::kUnsigned},
    {kI4, "int4", 4, Family::kSigned},
    {kF4E2M1, "float4_e2m1fn", 4, Family::kFloat},
    {kF8E8M0, "float8_e8m0fnu", 8, Family::kFloat},
    {kU2, "uint2", 2, Family::kUnsigned},
    {kI2, "int2", 2, Family::kSigned},
    {kF6E2M3, "float6_e2m3fn", 6, Family::kFloat},
    {kF6E3M2, "float6_e3m2fn", 6, Family::kFloat},
};

const Description& describe(ElementType type) {
  for (const Description& description : kTypes) {
    if (description.type == type) return description;
  }
  throw_internal("an element type has no description");
}

}  // namespace

std::optional<ElementType> element_type_numbered(int64_t number) {
  for (const Description& description : kTypes) {
    if (static_cast<int64_t>(description.type) == number) return description.type;
  }
  return std::nullopt;
}

std::optional<ElementType> element_type_named(std::string_view name) {
  for (const Description& description : kTypes) {
    if (description.name == name) return description.type;
  }
  return std::nullopt;
}

std::string_view name_of(ElementType type) { return describe(type).name; }

int bits_of(ElementType type) { return describe(type).bits; }

int64_t bytes_of(ElementType type, int64_t count) {
  const int64_t bits = bits_of(type);
  return count / 8 * bits + (count % 8 * bits + 7) / 8;
}

bool is_float(ElementType type) { return describe(type).family == Family::kFloat; }

bool is_integer(ElementType type) {
  const Family family = describe(type).family;
  return family == Family::kSigned || family == Family::kUnsigned;
}

bool is_signed(ElementType type) {
  const Family family = describe(type).family;
  return family == Family::kSigned || family == Family::kFloat;
}

}  // namespace om2
