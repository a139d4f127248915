#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/layers.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rounding.h"

namespace om2 {
namespace {

Expr real(const Dim& dim) { return as_type(dim, ElementType::kF64); }
Expr real(const Expr& x) { return cast(x, ElementType::kF64); }
Expr rounded(Op how, const Expr& x) { return cast(apply(how, {x}), ElementType::kI64); }

/// An int64 as an extent, which is read at run time unless it follows from shapes.
Dim extent_from(Builder& b, const Expr& count, int64_t least) {
  const Expr bounded = max(min(count, Expr(Dim(kMaxOpenExtent))), Expr(Dim(least)));
  return b.dims_of(scalar(b, bounded), {least, kMaxOpenExtent}).front();
}

template <class Number>
struct Fraction {
  Number top;
  Number bottom;
};

/// What happens to one axis.
struct Stretch {
  size_t axis;
  Dim from;
  Dim to;
  Fraction<Expr> scale;
  std::optional<Fraction<Dim>> exact_scale = {};
  Expr crop_start = {};
  Expr crop_end = {};
};

Stretch stretch_to(size_t axis, const Dim& from, const Dim& to) {
  Fraction<Dim> scale{to, from};
  if (from.is_constant() && to.is_constant() && from != 0) {
    const int64_t common = std::gcd(from.constant(), to.constant());
    scale = {to.constant() / common, from.constant() / common};
  } else if (const std::optional<Dim> factor = from == 0 ? std::nullopt : exact_div(to, from)) {
    scale = {*factor, 1};
  }
  return {axis, from, to, {real(scale.top), real(scale.bottom)}, scale};
}

Stretch stretch_by(Builder& b, size_t axis, const Dim& from, const Expr& scale) {
  const Fraction<Expr> fraction{real(scale), real(Dim(1))};
  const std::optional<double> known = scale.as_number();
  if (known && !(*known > 0)) OpContext::invalid(fmt::format("a scale is {}", *known));
  constexpr int64_t kLargestExact = 1024;
  for (int64_t bottom = 1; known && *known <= kLargestExact && bottom <= kLargestExact;
       bottom *= 2) {
    const double top = *known * static_cast<double>(bottom);
    if (top != std::floor(top)) continue;
    const Fraction<Dim> exact{static_cast<int64_t>(top), bottom};
    return {axis, from, floor_div(from * exact.top, bottom), fraction, exact};
  }
  // In float32, as the scale is: 10 times 0.7 is meant to be 7.
  const Expr length = as_type(from, ElementType::kF32) * cast(scale, ElementType::kF32);
  const Expr valid = greater(scale, 0) && less(length, kMaxOpenExtent);
  const Expr to = check(valid, rounded(Op::kFloor, length), Failure::kInvalidValue);
  return {axis, from, extent_from(b, to, 0), fraction};
}

/// Gives all axes the smallest or the largest of their scales.
void keep_aspect_ratio(const OpContext& op, std::vector<Stretch>& stretches) {
  const std::string policy =
      choice(op, "keep_aspect_ratio_policy", "stretch", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch") return;
  Expr common;
  for (const Stretch& stretch : stretches) {
    const Expr scale = stretch.scale.top / stretch.scale.bottom;
    common = common.exists() ? binary(policy == "not_larger" ? Op::kMin : Op::kMax, common, scale)
                             : scale;
  }
  for (Stretch& stretch : stretches) {
    const Expr to = rounded(Op::kFloor, common * real(stretch.from) + 0.5);
    stretch = {
        stretch.axis, stretch.from, extent_from(op.builder(), to, 0), {common, real(Dim(1))}};
  }
}

bool is_legacy(const OpContext& op) { return op.node().type == "Upsample" || op.opset() < 11; }

std::vector<Expr> vector_input(const OpContext& op, size_t position, size_t count,
                               std::string_view what) {
  op.require_float(op.input(position));
  Value* vector = with_shape(op.builder(), op.input(position), {static_cast<int64_t>(count)}, what);
  std::vector<Expr> elements;
  elements.reserve(count);
  for (size_t i = 0; i < count; ++i) elements.push_back(load(vector, {static_cast<int64_t>(i)}));
  return elements;
}

std::vector<Expr> scales_of(const OpContext& op, size_t count) {
  if (op.node().type == "Resize" || op.opset() >= 9) {
    return vector_input(op, is_legacy(op) ? 1 : 2, count, "scales");
  }
  const std::vector<float> given =
      op.has("height_scale")
          ? std::vector{1.0F, 1.0F, op.number("height_scale", 1), op.required<float>("width_scale")}
          : op.required<std::vector<float>>("scales");
  if (given.size() != count) OpContext::invalid("there must be a scale for each axis");
  std::vector<Expr> scales;
  scales.reserve(given.size());
  for (const float scale : given) scales.push_back(literal(ElementType::kF32, scale));
  return scales;
}

std::vector<Stretch> stretches_of(const OpContext& op, const Value* x) {
  Builder& b = op.builder();
  const std::vector<size_t> axes =
      op.has("axes") ? op.axes(op.integers("axes", {}), x->rank()) : first_axes(x->rank());
  std::vector<Stretch> stretches;
  if (!is_given(op, 3)) {
    const std::vector<Expr> scales = scales_of(op, axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      stretches.push_back(stretch_by(b, axes[i], x->shape[axes[i]], scales[i]));
    }
    return stretches;
  }
  const Shape sizes = extents_input(op, 3);
  if (sizes.size() != axes.size()) OpContext::invalid("there must be a size for each axis");
  for (size_t i = 0; i < axes.size(); ++i) {
    stretches.push_back(stretch_to(axes[i], x->shape[axes[i]], sizes[i]));
  }
  keep_aspect_ratio(op, stretches);
  return stretches;
}

class Resizer {
 public:
  explicit Resizer(const OpContext& op)
      : op_(op),
        b_(op.builder()),
        mode_(choice(op, "mode", "nearest", {"nearest", "linear", "bilinear", "cubic"})),
        transform_(choice(
            op, "coordinate_transformation_mode", is_legacy(op) ? "asymmetric" : "half_pixel",
            {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
             "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})) {}

  Value* resize(Value* x) const {
    std::vector<Stretch> stretches = stretches_of(op_, x);
    if (transform_ == "tf_crop_and_resize") add_crops(stretches);
    std::erase_if(stretches, [&](const Stretch& stretch) { return changes_nothing(stretch); });
    Shape shape = x->shape;
    for (const Stretch& stretch : stretches) shape[stretch.axis] = stretch.to;
    require_samples(b_, x, 0, shape);
    if (product(shape) == 0) return filled(b_, shape, literal(x->type, 0));
    const bool nearest = mode_ == "nearest";
    return extrapolate(nearest ? pick(x, shape, stretches) : blend(x, stretches), stretches);
  }

 private:
  void add_crops(std::vector<Stretch>& stretches) const {
    const size_t count = stretches.size();
    const std::vector<Expr> roi = vector_input(op_, 1, 2 * count, "roi");
    for (size_t i = 0; i < count; ++i) {
      stretches[i].crop_start = real(roi[i]);
      stretches[i].crop_end = real(roi[count + i]);
    }
  }

  static bool changes_nothing(const Stretch& stretch) {
    const bool cropped = stretch.crop_start.exists() &&
                         (stretch.crop_start.as_number() != 0 || stretch.crop_end.as_number() != 1);
    return !cropped && stretch.exact_scale &&
           stretch.exact_scale->top == stretch.exact_scale->bottom;
  }

  /// Where output `at` lies in the input, for the transforms that are a ratio of integers if the
  /// scale is. `number` makes a Number of a Dim.
  template <class Number>
  std::optional<Fraction<Number>> ratio(const Stretch& stretch, const Fraction<Number>& scale,
                                        const Dim& at, Number (*number)(const Dim&)) const {
    const Number centre = number(2 * at + 1) * scale.bottom;
    const Number twice = number(2) * scale.top;
    if (transform_ == "asymmetric") return Fraction<Number>{number(at) * scale.bottom, scale.top};
    if (transform_ == "half_pixel") return Fraction<Number>{centre - scale.top, twice};
    if (transform_ == "tf_half_pixel_for_nn") return Fraction<Number>{centre, twice};
    if (transform_ == "pytorch_half_pixel") {
      return Fraction<Number>{(centre - scale.top) * number(less(1, stretch.to)), twice};
    }
    if (transform_ != "align_corners") return std::nullopt;
    return Fraction<Number>{number(at * (stretch.from - 1)), number(max(stretch.to - 1, 1))};
  }

  Expr coordinate(const Stretch& stretch, const Dim& at) const {
    if (const auto place = ratio<Expr>(stretch, stretch.scale, at, real)) {
      return place->top / place->bottom;
    }
    if (transform_ == "half_pixel_symmetric") {
      const Expr from_centre =
          real(2 * at + 1 - stretch.to) * stretch.scale.bottom / stretch.scale.top;
      return (real(stretch.from - 1) + from_centre) / 2;
    }
    const Expr last = real(stretch.from - 1);
    const Expr length = stretch.crop_end - stretch.crop_start;
    const Expr offset = select(truth(less(1, stretch.to)),
                               real(at) * length * last / real(stretch.to - 1), length * last / 2);
    return offset + stretch.crop_start * last;
  }

  /// Nearest rounds up or down, after moving back by half an element or not.
  struct Rounding {
    Expr up;
    bool to_nearest;
  };

  Rounding rounding(const Stretch& stretch) const {
    if (is_legacy(op_)) return {less(stretch.scale.top, stretch.scale.bottom), false};
    const std::string mode = choice(op_, "nearest_mode", "round_prefer_floor",
                                    {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    return {truth(mode == "ceil" || mode == "round_prefer_floor" ? 1 : 0),
            mode.starts_with("round")};
  }

  std::optional<Dim> exact_nearest(const Stretch& stretch, const Dim& at) const {
    const Rounding how = rounding(stretch);
    const std::optional<Dim> up = how.up.as_dim();
    if (!stretch.exact_scale || !up) return std::nullopt;
    const auto place =
        ratio<Dim>(stretch, *stretch.exact_scale, at, [](const Dim& d) { return d; });
    if (!place) return std::nullopt;
    const Dim half = how.to_nearest ? place->bottom : 0;
    const Dim position = select(*up, ceil_div(2 * place->top - half, 2 * place->bottom),
                                floor_div(2 * place->top + half, 2 * place->bottom));
    const bool stays_inside = transform_ == "asymmetric" && *up == 0 && !how.to_nearest;
    return stays_inside ? position : max(min(position, stretch.from - 1), 0);
  }

  Value* nearest_positions(const Stretch& stretch) const {
    const Rounding how = rounding(stretch);
    const double half = how.to_nearest ? 0.5 : 0;
    return b_.map({stretch.to}, [&](const Index& at) {
      // Scales are float32: in float64, 1 / 0.2F is just under 5 and would pick the wrong element.
      const Expr x = cast(cast(coordinate(stretch, at[0]), ElementType::kF32), ElementType::kF64);
      return clamp_position(
          select(how.up, rounded(Op::kCeil, x - half), rounded(Op::kFloor, x + half)),
          stretch.from);
    });
  }

  Value* pick(Value* x, const Shape& shape, const std::vector<Stretch>& stretches) const {
    std::vector<Value*> tables(x->rank());
    for (const Stretch& stretch : stretches) {
      if (!exact_nearest(stretch, 0)) tables[stretch.axis] = nearest_positions(stretch);
    }
    return b_.map(shape, [&](const Index& at) {
      std::vector<Expr> source(at.begin(), at.end());
      for (const Stretch& stretch : stretches) {
        const size_t axis = stretch.axis;
        const std::optional<Dim> exact =
            tables[axis] ? std::nullopt : exact_nearest(stretch, at[axis]);
        source[axis] = exact ? Expr(*exact) : load(tables[axis], {at[axis]});
      }
      return load_at(x, std::move(source));
    });
  }

  Filter filter(const Stretch& stretch) const {
    Filter filter{mode_ == "cubic" ? Filter::Kind::kCubic : Filter::Kind::kLinear,
                  op_.flag("exclude_outside") ? Filter::Border::kZero : Filter::Border::kClamp,
                  op_.number("cubic_coeff_a", -0.75F)};
    if (!op_.flag("antialias")) return filter;
    filter.squeeze = min(stretch.scale.top / stretch.scale.bottom, 1);
    // Only a scale that leaves no output at all reaches further.
    const Expr furthest = 2 * filter.radius * stretch.from;
    const Expr radius = rounded(Op::kCeil, real(filter.radius) / filter.squeeze);
    filter.radius = extent_from(b_, min(radius, furthest), 1);
    return filter;
  }

  Samples samples_of(const Stretch& stretch, ElementType type) const {
    Samples samples = sample_axis(b_, {stretch.to}, stretch.from, filter(stretch),
                                  [&](const Index& at) { return coordinate(stretch, at[0]); });
    if (op_.flag("antialias") || op_.flag("exclude_outside")) {
      Value* totals = reduce(b_, Op::kAdd, samples.weights, {1}, true);
      samples.weights = elementwise(b_, {samples.weights, totals}, [](const std::vector<Expr>& e) {
        return select(equal(e[1], 0), e[0], e[0] / e[1]);
      });
    }
    samples.weights = cast(b_, samples.weights, type);
    return samples;
  }

  /// One axis after another. The last goes first, while there is least to gather along it.
  Value* blend(Value* x, const std::vector<Stretch>& stretches) const {
    const ElementType type = x->type;
    const bool fits_float = is_float(type) ? type != ElementType::kF64 : bits_of(type) <= 16;
    Value* y = cast(b_, x, fits_float ? ElementType::kF32 : ElementType::kF64);
    for (size_t i = stretches.size(); i-- > 0;) {
      const size_t axis = stretches[i].axis;
      const Samples samples = samples_of(stretches[i], y->type);
      const Shape shape = with(y->shape, axis, stretches[i].to);
      y = b_.reduce(Op::kAdd, shape, {samples.taps()}, [&](const Index& at, const Index& tap) {
        return weighted_element(y, at, axis, {samples}, {at[axis]}, tap);
      });
    }
    return unary(b_, y, [&](const Expr& e) { return round_into(e, type); });
  }

  Value* extrapolate(Value* y, const std::vector<Stretch>& stretches) const {
    if (transform_ != "tf_crop_and_resize") return y;
    const Expr fill = literal(ElementType::kF32, op_.number("extrapolation_value", 0));
    return b_.map(y->shape, [&](const Index& at) {
      Expr outside = truth(0);
      for (const Stretch& stretch : stretches) {
        const Expr x = coordinate(stretch, at[stretch.axis]);
        outside = outside || less(x, 0) || greater(x, real(stretch.from - 1));
      }
      return select(outside, round_into(fill, y->type), load(y, at));
    });
  }

  const OpContext& op_;
  Builder& b_;
  std::string mode_;
  std::string transform_;
};

void lower_resize(OpContext& op) { op.set_output(Resizer(op).resize(op.input(0))); }

constexpr OpDef kOperators[] = {
    {"Resize", lower_resize, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
    {"Upsample", lower_resize, 2, "height_scale mode scales width_scale"},
};

}  // namespace

std::span<const OpDef> resize_operators() { return kOperators; }

}  // namespace om2
