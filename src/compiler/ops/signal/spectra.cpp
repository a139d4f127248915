#include <fmt/core.h>

#include <numbers>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/layers.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

constexpr ElementType kF64 = ElementType::kF64;

Dim extent_input(const OpContext& op, size_t position) {
  const Shape extents = extents_input(op, position);
  if (extents.size() != 1) OpContext::invalid(fmt::format("input {} is not one number", position));
  return extents.front();
}

/// Input 0: [..., 1] if it is real, and [..., 2] if it is complex.
Value* signal_of(const OpContext& op) {
  Value* x = op.input(0);
  op.require_float(x);
  op.require_rank(x, 2, kMaxRank);
  const Dim parts = x->shape.back();
  op.builder().require(both(less(0, parts), less(parts, 3)),
                       message("the signal ", x->shape, " is neither real nor complex"),
                       "give it a last axis of 1 or 2");
  return widen(op.builder(), x);
}

/// Part `part` of the element at `at` of a signal, which may be real.
Expr complex_part(Value* x, const Index& at, const Dim& part) {
  return branch(truth(less(part, x->shape.back())), load(x, join(at, {part})), literal(x->type, 0));
}

/// The leading bins of the transforms of [..., length, 2], not divided by the length.
Value* fourier(Builder& b, Value* x, const Dim& bins, bool inverse) {
  const size_t axis = x->rank() - 2;
  Value* y = b.graph().new_value(x->type, with(x->shape, axis, bins));
  const std::vector<Dim> scalars{product(part(x->shape, 0, axis)), x->shape[axis], bins,
                                 inverse ? 1 : 0};
  b.call({"library/fourier.h", "fourier", {x->type}, scalars}, {x}, {y});
  return y;
}

void require_length(Builder& b, const Dim& length) {
  b.require(less(0, length), message("a transform has length ", length), "give a positive length");
}

void lower_dft(OpContext& op) {
  Builder& b = op.builder();
  Value* x = signal_of(op);
  const size_t last = x->rank() - 2;
  const int64_t default_axis = op.integer("axis", op.opset() < 20 ? 1 : -2);
  const size_t axis = op.axis(op.has_input(2) ? only_integer(op, 2) : default_axis, x->rank());
  if (axis > last) OpContext::invalid("the axis is that of the real and imaginary parts");
  x = move_axis(b, x, axis, last);

  const bool inverse = op.flag("inverse");
  const bool mirrored = op.flag("onesided") && inverse;
  const Dim given = x->shape[last];
  const Dim length = op.has_input(1) ? extent_input(op, 1)
                     : mirrored      ? 2 * max(given - 1, 0)
                                     : given;
  require_length(b, length);
  const Dim half = floor_div(length, 2) + 1;
  Value* padded = b.map(join(part(x->shape, 0, last), {length, 2}), [&](const Index& at) {
    const Dim conjugate = mirrored ? less_equal(half, at[last]) : 0;
    const Dim position = select(conjugate, length - at[last], at[last]);
    const Expr element = complex_part(x, join(part(at, 0, last), {position}), at.back());
    const Expr negated = truth(both(conjugate, equal(at.back(), 1)));
    return branch(truth(less(position, given)), select(negated, -element, element),
                  literal(x->type, 0));
  });

  Value* y = fourier(b, padded, op.flag("onesided") && !inverse ? half : length, inverse);
  if (mirrored) y = slice(b, y, last + 1, 0, 1);
  if (inverse) y = unary(b, y, [&](const Expr& e) { return e / as_type(length, e.type()); });
  op.set_output(cast(b, move_axis(b, y, last, axis), op.input(0)->type));
}

void lower_stft(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  // PyTorch's exporter leaves out the last axis of a real signal.
  x = x->rank() == 2 ? widen(b, reshape(b, x, join(x->shape, {1}))) : signal_of(op);
  op.require_rank(x, 3, 3);
  op.require_float(x);
  Value* window = op.optional_input(2);
  if (window != nullptr) op.require_rank(window, 1, 1);
  const Dim length = op.has_input(3) ? extent_input(op, 3)
                     : window        ? window->shape[0]
                                     : x->shape[1];
  require_length(b, length);
  const Dim step = extent_input(op, 1);
  b.require(less(0, step), message("frame_step is 0"), "give a positive step");
  const Dim count =
      b.extent(floor_div(x->shape[1] - length, max(step, 1)) + 1,
               message("a frame of ", length, " does not fit a signal of ", x->shape[1]),
               "give a longer signal");
  Value* frames = b.map({x->shape[0], count, length, 2}, [&](const Index& at) {
    return complex_part(x, {at[0], at[1] * step + at[2]}, at[3]);
  });
  if (window != nullptr) {
    window = aligned_at(b, with_shape(b, window, {length}, "the window"), frames, 2);
    frames = scale_and_shift(b, frames, window, nullptr);
  }
  const Dim bins = op.flag("onesided", true) ? floor_div(length, 2) + 1 : length;
  op.set_output(cast(b, fourier(b, frames, bins, false), op.input(0)->type));
}

/// constant - first * cos(angle) + second * cos(2 * angle).
void cosine_window(const OpContext& op, double constant, double first, double second) {
  const Dim size = extent_input(op, 0);
  const Expr period = as_type(op.flag("periodic", true) ? size : size - 1, kF64);
  const ElementType type = op.element_type("output_datatype", ElementType::kF32);
  op.set_output(op.builder().map({size}, [&](const Index& at) {
    const Expr cosine = apply(Op::kCos, {as_type(at[0], kF64) * (2 * std::numbers::pi) / period});
    return cast(constant - cosine * first + (cosine * cosine * 2 - 1) * second, type);
  }));
}

void lower_hann_window(OpContext& op) { cosine_window(op, 0.5, 0.5, 0); }

void lower_blackman_window(OpContext& op) { cosine_window(op, 0.42, 0.5, 0.08); }

void lower_hamming_window(OpContext& op) {
  if (op.opset() < 29) return cosine_window(op, 25.0 / 46, 21.0 / 46, 0);
  cosine_window(op, op.number("alpha", 0.54F), op.number("beta", 0.46F), 0);
}

void lower_mel_weight_matrix(OpContext& op) {
  Builder& b = op.builder();
  const Dim filters = extent_input(op, 0);
  const Dim length = extent_input(op, 1);
  const auto number = [&](size_t position) {
    return cast(only_element(b, op.input(position)), kF64);
  };
  // Mels but for a constant factor, which cancels.
  const Expr lowest = apply(Op::kLog1p, {number(3) / 700});
  const Expr step = (apply(Op::kLog1p, {number(4) / 700}) - lowest) / as_type(filters + 2, kF64);
  Value* corners = b.map({filters + 2}, [&](const Index& at) {
    const Expr hertz = apply(Op::kExpm1, {as_type(at[0], kF64) * step + lowest}) * 700;
    return apply(Op::kFloor, {as_type(length + 1, kF64) * hertz / number(2)});
  });
  const ElementType type = op.element_type("output_datatype", ElementType::kF32);
  op.set_output(b.map({floor_div(length, 2) + 1, filters}, [&](const Index& at) {
    const Expr bin = as_type(at[0], kF64);
    const Expr peak = load(corners, {at[1] + 1});
    const Expr foot = select(less(bin, peak), load(corners, {at[1]}), load(corners, {at[1] + 2}));
    const Expr slope =
        select(equal(foot, peak), literal(kF64, 0), max((bin - foot) / (peak - foot), 0));
    return cast(select(equal(bin, peak), literal(kF64, 1), slope), type);
  }));
}

constexpr OpDef kOperators[] = {
    {"BlackmanWindow", lower_blackman_window, 1, "output_datatype periodic"},
    {"DFT", lower_dft, 3, "axis inverse onesided"},
    {"HammingWindow", lower_hamming_window, 1, "alpha beta output_datatype periodic"},
    {"HannWindow", lower_hann_window, 1, "output_datatype periodic"},
    {"MelWeightMatrix", lower_mel_weight_matrix, 5, "output_datatype"},
    {"STFT", lower_stft, 4, "onesided"},
};

}  // namespace

std::span<const OpDef> spectra_operators() { return kOperators; }

}  // namespace om2
