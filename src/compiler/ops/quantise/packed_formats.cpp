// DequantizePacked: the block formats of GGUF files.
#include <fmt/core.h>

#include <algorithm>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/layers.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

constexpr ElementType kF32 = ElementType::kF32;
constexpr ElementType kU32 = ElementType::kU32;

Expr real(const Expr& x) { return cast(x, kF32); }
Expr bits_at(const Expr& word, const Dim& first, int count) {
  return binary(Op::kBitAnd, binary(Op::kShiftRight, word, as_type(first, kU32)), (1 << count) - 1);
}

/// The bytes of one block. Integers are read as uint32, and the rest as float32.
struct PackedBlock {
  Builder& b;
  Value* bytes;
  Dim start;

  Expr byte(const Dim& at) const { return cast(load(bytes, {start + at}), kU32); }
  Expr word(const Dim& at) const { return byte(at) + byte(at + 1) * 256; }
  Expr signed_byte(const Dim& at) const { return real(cast(byte(at), ElementType::kI8)); }
  Expr half(const Dim& at) const {
    return real(bit_cast(cast(word(at), ElementType::kU16), ElementType::kF16));
  }

  /// Field `i` of those from byte `at` on. Each run of `lanes` bytes holds as many fields in its
  /// lowest bits, then as many in the next bits, and so on.
  Expr field(const Dim& at, int bits, int64_t lanes, const Dim& i) const {
    const Dim plane = floor_div(i, lanes);
    const Dim run = floor_div(plane, 8 / bits);
    return bits_at(byte(at + run * lanes + floor_mod(i, lanes)), floor_mod(plane, 8 / bits) * bits,
                   bits);
  }

  Expr look_up(std::initializer_list<double> table, const Expr& code) const {
    std::vector<Expr> entries;
    for (const double entry : table) entries.push_back(literal(kF32, entry));
    Value* values = b.from_elements(kF32, {static_cast<int64_t>(table.size())}, std::move(entries));
    return load_at(values, {cast(code, ElementType::kI64)});
  }
  Expr nonlinear(const Expr& code) const {
    return look_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                   code);
  }
  Expr doubled_float4(const Expr& code) const {
    return look_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, code);
  }
};

using In = const PackedBlock&;
using At = const Dim&;

Expr five_bits(In in, int64_t at, At i) {
  return real(in.field(at + 4, 4, 16, i) + in.field(at, 1, 1, i) * 16);
}

Expr q2_k(In in, At i) {
  const Expr scales = in.byte(floor_div(i, 16));
  return in.half(80) * real(bits_at(scales, 0, 4)) * real(in.field(16, 2, 32, i)) -
         in.half(82) * real(bits_at(scales, 4, 4));
}

Expr q3_k(In in, At i) {
  const Dim group = floor_div(i, 16);
  const Expr scale = real(in.field(96, 4, 8, group) + in.field(104, 2, 4, group) * 16) - 32;
  return in.half(108) * scale * (real(in.field(32, 2, 32, i) + in.field(0, 1, 32, i) * 4) - 4);
}

/// Q4_K and Q5_K have a scale and a minimum of six bits for each 32 codes.
Expr with_scale_and_minimum(In in, At i, const Expr& code) {
  const Dim group = floor_div(i, 32);
  const Dim lane = floor_mod(group, 4);
  const auto six_bits = [&](int64_t which) {
    const Expr own = in.byte(4 + 4 * which + lane);
    const Expr split = bits_at(in.byte(12 + lane), 4 * which, 4) + bits_at(own, 6, 2) * 16;
    return real(select(truth(less(group, 4)), bits_at(own, 0, 6), split));
  };
  return in.half(0) * six_bits(0) * real(code) - in.half(2) * six_bits(1);
}

Expr q6_k(In in, At i) {
  const Expr code = real(in.field(0, 4, 64, i) + in.field(128, 2, 32, i) * 16) - 32;
  return in.half(208) * in.signed_byte(192 + floor_div(i, 16)) * code;
}

Expr iq4_xs(In in, At i) {
  const Dim group = floor_div(i, 32);
  const Expr scale = real(in.field(4, 4, 1, group) + in.field(2, 2, 1, group) * 16) - 32;
  return in.half(0) * scale * in.nonlinear(in.field(8, 4, 16, i));
}

/// Digits of base three, in runs of 32, 16 and 4 bytes.
Expr tq1_0(In in, At i) {
  const auto by_run = [&](const auto& of) {
    return select(less(i, 160), of(0, 32, i),
                  select(less(i, 240), of(32, 16, i - 160), of(48, 4, i - 240)));
  };
  const Dim at =
      by_run([](int64_t first, int64_t lanes, At j) { return first + floor_mod(j, lanes); });
  const Dim digit = by_run([](int64_t, int64_t lanes, At j) { return floor_div(j, lanes); });
  const Expr shifted =
      bits_at(in.byte(at) * cast(in.look_up({1, 3, 9, 27, 81}, digit), kU32), 0, 8);
  return in.half(52) * (real(bits_at(shifted * 3, 8, 2)) - 1);
}

Expr mxfp4(In in, At i) {
  const Expr exponent = in.byte(0);
  const Expr halved = select(less(exponent, 2), (exponent + 1) * 0x1p21, (exponent - 1) * 0x1p23);
  return bit_cast(halved, kF32) * in.doubled_float4(in.field(1, 4, 16, i));
}

Expr nvfp4(In in, At i) {
  const Expr code = in.byte(floor_div(i, 16));
  const Expr exponent = bits_at(code, 3, 4);
  const Expr fraction = bits_at(code, 0, 3);
  const Expr normal = bit_cast((exponent + 119) * 0x1p23 + fraction * 0x1p20, kF32);
  const Expr halved = select(equal(exponent, 0), real(fraction) * 0x1p-10, normal);
  return select(equal(code, 127), literal(kF32, 0), halved) *
         in.doubled_float4(in.field(4, 4, 8, i));
}

struct Format {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Expr (*element)(In, At);
};

constexpr Format kFormats[] = {
    {"gguf:q1_0", 128, 18,
     [](In in, At i) { return in.half(0) * (real(in.field(2, 1, 1, i)) * 2 - 1); }},
    {"gguf:q2_0", 64, 18,
     [](In in, At i) { return in.half(0) * (real(in.field(2, 2, 1, i)) - 1); }},
    {"gguf:q4_0", 32, 18,
     [](In in, At i) { return in.half(0) * (real(in.field(2, 4, 16, i)) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](In in, At i) { return in.half(0) * real(in.field(4, 4, 16, i)) + in.half(2); }},
    {"gguf:q5_0", 32, 22, [](In in, At i) { return in.half(0) * (five_bits(in, 2, i) - 16); }},
    {"gguf:q5_1", 32, 24,
     [](In in, At i) { return in.half(0) * five_bits(in, 4, i) + in.half(2); }},
    {"gguf:q8_0", 32, 34, [](In in, At i) { return in.half(0) * in.signed_byte(2 + i); }},
    {"gguf:q8_1", 32, 36, [](In in, At i) { return in.half(0) * in.signed_byte(4 + i); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144,
     [](In in, At i) { return with_scale_and_minimum(in, i, in.field(16, 4, 32, i)); }},
    {"gguf:q5_k", 256, 176,
     [](In in, At i) {
       return with_scale_and_minimum(in, i, in.field(48, 4, 32, i) + in.field(16, 1, 32, i) * 16);
     }},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292,
     [](In in, At i) {
       return bit_cast(in.word(0) + in.word(2) * 65536, kF32) * in.signed_byte(4 + i);
     }},
    {"gguf:iq4_nl", 32, 18,
     [](In in, At i) { return in.half(0) * in.nonlinear(in.field(2, 4, 16, i)); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66,
     [](In in, At i) { return in.half(64) * (real(in.field(0, 2, 32, i)) - 1); }},
    {"gguf:mxfp4", 32, 17, mxfp4},
    {"gguf:nvfp4", 64, 36, nvfp4},
};

void lower_dequantize_packed(OpContext& op) {
  Builder& b = op.builder();
  const auto& name = op.required<std::string>("format");
  const Format* format = std::ranges::find(kFormats, name, &Format::name);
  if (format == std::end(kFormats)) {
    OpContext::unsupported(fmt::format("om2 cannot decode the format '{}'", name),
                           "quantise the weights to a format without a codebook, like gguf:q4_k");
  }
  const Shape shape = as_extents(b, to_shape(op.required<std::vector<int64_t>>("shape")));
  if (shape.empty()) OpContext::invalid("shape is empty");
  if (op.input(0)->type != ElementType::kU8) OpContext::invalid("the input is not uint8");
  const Dim blocks =
      product(with(shape, shape.size() - 1,
                   divide_evenly(b, shape.back(), format->elements, "elements of a row")));
  Value* bytes = with_shape(b, op.input(0), {blocks * format->bytes}, "the input");
  const ElementType type = op.element_type("output_dtype", kF32);
  Value* y = b.map({blocks, format->elements}, [&](const Index& at) {
    return cast(format->element({b, bytes, at[0] * format->bytes}, at[1]), type);
  });
  op.set_output(reshape(b, y, shape));
}

constexpr OpDef kOperators[] = {
    {"DequantizePacked", lower_dequantize_packed, 1, "format output_dtype shape"},
};

}  // namespace

std::span<const OpDef> packed_formats_operators() { return kOperators; }

}  // namespace om2
