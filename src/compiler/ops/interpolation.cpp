#include "compiler/ops/interpolation.h"

#include "compiler/lower/tensor.h"

namespace om2 {
namespace {

/// Coordinates stop here, where adding to their positions cannot overflow.
constexpr double kFarAway = 0x1p40;

Expr filter_weight(const Filter& filter, const Expr& offset) {
  if (filter.kind == Filter::Kind::kNearest) return literal(offset.type(), 1);
  const Expr d = apply(Op::kAbs, {filter.squeeze.exists() ? offset * filter.squeeze : offset});
  if (filter.kind == Filter::Kind::kLinear) return max(1.0 - d, 0);
  const double a = filter.cubic_coefficient;
  const Expr inner = (d - 1) * ((d * (a + 2) - 1) * d - 1);
  const Expr outer = (d - 1) * (d - 2) * (d - 2) * a;
  return select(greater_equal(d, 2), literal(d.type(), 0), select(less(d, 1), inner, outer));
}

Expr fold_position(const Expr& position, const Dim& extent, Filter::Border border) {
  if (border == Filter::Border::kZero || border == Filter::Border::kClamp) {
    return clamp_position(position, extent);
  }
  const int64_t repeated = border == Filter::Border::kMirror ? 1 : 0;
  const Dim period = max(2 * (extent - 1 + repeated), 1);
  const Expr distance = select(less(position, 0), Expr(Dim(-repeated)) - position, position);
  const Expr phase = apply(Op::kRem, {distance, period});
  return min(phase, Expr(period - repeated) - phase);
}

}  // namespace

Samples sample_axis(Builder& b, const Shape& points, const Dim& extent, const Filter& filter,
                    const Builder::Element& coordinate) {
  const bool nearest = filter.kind == Filter::Kind::kNearest;
  struct Place {
    Expr position;
    Expr offset;  // From the point.
  };
  const auto place_of = [&](const Index& at) {
    const Expr x = min(max(coordinate(part(at, 0, points.size())), -kFarAway), kFarAway);
    const Expr base = apply(nearest ? Op::kRound : Op::kFloor, {x});
    const Dim step = nearest ? Dim(0) : at.back() + 1 - filter.radius;
    return Place{cast(base, ElementType::kI64) + Expr(step), as_type(step, x.type()) - (x - base)};
  };
  const Shape shape = join(points, {nearest ? Dim(1) : 2 * filter.radius});
  Value* positions = b.map(shape, [&](const Index& at) {
    return fold_position(place_of(at).position, extent, filter.border);
  });
  Value* weights = b.map(shape, [&](const Index& at) {
    const Place place = place_of(at);
    Expr weight = filter_weight(filter, place.offset);
    if (filter.border != Filter::Border::kZero) return weight;
    const Expr inside = greater_equal(place.position, 0) && less(place.position, Expr(extent));
    return select(inside, weight, literal(weight.type(), 0));
  });
  return {positions, weights};
}

Expr weighted_element(Value* x, const Index& at, size_t axis, const std::vector<Samples>& axes,
                      const Index& point, const Index& taps) {
  std::vector<Expr> source(at.begin(), at.end());
  Expr weight = literal(x->type, 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Index entry = join(point, {taps[i]});
    source[axis + i] = load(axes[i].positions, entry);
    const Expr factor = cast(load(axes[i].weights, entry), x->type);
    weight = i == 0 ? factor : weight * factor;
  }
  // An element that has no part in the result must not spoil it by being infinite.
  return select(equal(weight, 0), weight, weight * load_at(x, std::move(source)));
}

Expr clamp_position(const Expr& position, const Dim& extent) {
  return max(min(position, Expr(extent - 1)), 0);
}

void require_samples(Builder& b, const Value* x, size_t first, const Shape& output) {
  for (const Dim& extent : part(x->shape, first)) {
    b.require(either(less(0, extent), equal(product(output), 0)),
              message("cannot make ", output, " by interpolating the empty ", x->shape),
              "give an input with elements");
  }
}

}  // namespace om2
