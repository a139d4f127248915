#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/layers.h"

namespace om2 {
namespace {

void lower_conv(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  Value* y = add_channel_bias(b, convolve(op, x, op.input(1)), op.optional_input(2));
  op.set_output(cast(b, y, x->type));
}

/// The window of a ConvTranspose: its padding is cut from the output.
Window transposed_window(const OpContext& op, const Value* x, const Value* weights) {
  Window window = declared_window(op, part(x->shape, 2), kernel_extents(op, weights));
  const size_t rank = window.size();
  const std::vector<int64_t> extra = per_axis(op, "output_padding", rank, 0);
  const size_t given = op.integers("output_shape", {}).size();
  // Some exporters put the batch and the channels first.
  const std::vector<int64_t> asked =
      per_axis(op, "output_shape", given == rank + 2 ? given : rank, 0);
  const AutoPad mode = auto_pad_of(op);
  const bool same = mode == AutoPad::kSameUpper || mode == AutoPad::kSameLower;
  for (size_t axis = 0; axis < rank; ++axis) {
    Slide& slide = window[axis];
    const Dim full = (slide.input - 1) * slide.stride + slide.reach() + extra[axis];
    if (given == 0 && !same) {
      slide.output = op.builder().extent(full - slide.before - slide.after,
                                         message("the pads exceed an output axis of ", full),
                                         "give a larger input");
      continue;
    }
    slide.output = given == 0 ? slide.input * slide.stride : asked[asked.size() - rank + axis];
    const Dim cut = same ? full - slide.output : max(full - slide.output, 0);
    slide.before = mode == AutoPad::kSameUpper ? floor_div(cut, 2) : ceil_div(cut, 2);
  }
  return window;
}

/// The outputs of a transposed convolution whose uncut positions leave the same remainder by the
/// stride, a phase, are an ordinary convolution of the input. This is its slide.
Slide phase_slide(const Slide& slide) {
  Slide phase{slide.input, slide.taps, 1, slide.dilation};
  if (slide.stride > 1) phase = {slide.input, ceil_div(slide.reach(), slide.stride)};
  const Dim skipped = min(floor_div(slide.before, slide.stride), phase.reach() - 1);
  phase.before = phase.reach() - 1 - skipped;
  phase.output = ceil_div(slide.output + slide.before, slide.stride) - skipped;
  phase.may_overhang = true;
  return phase;
}

/// A ConvTranspose as one convolution, whose output channels are [group, phase..., map].
class PhaseConvolution {
 public:
  PhaseConvolution(Builder& b, Window window, Value* weights, int64_t groups)
      : b_(b), window_(std::move(window)), weights_(weights), groups_(groups), channels_{groups} {
    for (const Slide& slide : window_) {
      phases_.push_back(phase_slide(slide));
      channels_.emplace_back(slide.stride);
    }
    channels_.push_back(weights->shape[1]);
  }

  Value* apply(Value* x, Value* bias) const {
    return add_channel_bias(b_, interleave(convolve(b_, x, phase_weights(), groups_, phases_)),
                            bias);
  }

 private:
  Dim maps() const { return channels_.back() * groups_; }

  Value* phase_weights() const {
    const Dim inputs = divide_evenly(b_, weights_->shape[0], groups_, "input channels");
    const Shape shape = join({product(channels_), inputs}, extents_of(phases_, &Slide::taps));
    return b_.map(shape, [&](const Index& at) {
      const Index channel = unflatten(at[0], channels_);
      Index source{channel[0] * inputs + at[1], channel.back()};
      Dim exists = 1;
      for (size_t axis = 0; axis < window_.size(); ++axis) {
        const Slide& slide = window_[axis];
        const Dim flipped = phases_[axis].taps - 1 - at[2 + axis];
        const Dim offset = flipped * phases_[axis].dilation * slide.stride + channel[1 + axis];
        exists = both(exists, equal(floor_mod(offset, slide.dilation), 0));
        exists = both(exists, less(offset, slide.reach()));
        source.push_back(floor_div(offset, slide.dilation));
      }
      return branch(truth(exists), load(weights_, source), literal(weights_->type, 0));
    });
  }

  Value* interleave(Value* phases) const {
    const Shape shape = join({phases->shape[0], maps()}, extents_of(window_, &Slide::output));
    return b_.map(shape, [&](const Index& at) {
      const Index map = unflatten(at[1], {groups_, channels_.back()});
      Index channel{map[0]};
      Index position;
      for (size_t axis = 0; axis < window_.size(); ++axis) {
        const Slide& slide = window_[axis];
        const Dim uncut = at[2 + axis] + slide.before;
        const Dim skipped = phases_[axis].reach() - 1 - phases_[axis].before;
        channel.push_back(floor_mod(uncut, slide.stride));
        position.push_back(floor_div(uncut, slide.stride) - skipped);
      }
      channel.push_back(map[1]);
      return load(phases, join({at[0], dot(channel, dense_strides(channels_))}, position));
    });
  }

  Builder& b_;
  Window window_;
  Value* weights_;
  int64_t groups_;
  Shape channels_;
  Window phases_;
};

void lower_conv_transpose(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  Value* weights = op.input(1);
  op.require_rank(x, 3, kMaxRank);
  Window window = transposed_window(op, x, weights);
  const int64_t groups = count_attribute(op, "group", 1);
  const PhaseConvolution convolution(b, std::move(window), weights, groups);
  op.set_output(cast(b, convolution.apply(x, op.optional_input(2)), x->type));
}

constexpr OpDef kOperators[] = {
    {"Conv", lower_conv, 3, kConvAttributes},
    {"ConvTranspose", lower_conv_transpose, 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
};

}  // namespace

std::span<const OpDef> convolution_operators() { return kOperators; }

}  // namespace om2
