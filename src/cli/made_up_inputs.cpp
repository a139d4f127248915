// A model's file does not say which inputs make sense, so these are guesses from its names.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cstring>
#include <random>

#include "cli/extents.h"
#include "cli/inputs.h"
#include "cli/text.h"

namespace om2::cli {
namespace {

bool mentions(std::string_view name, std::string_view word) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(name, word, {}, lower).empty();
}

int64_t usual_extent(const om2_port& port, size_t axis) {
  const std::string_view name = port.axes[axis].name;
  if (mentions(name, "past")) return 0;  // A decoder's first step.
  if (mentions(name, "batch") || (axis == 0 && port.rank > 1 && !mentions(name, "seq"))) return 1;
  if (port.rank == 4 && !mentions(name, "seq")) return axis == 1 && port.axes[3].max > 4 ? 3 : 224;
  const bool sound = port.rank <= 2 && (mentions(name, "sample") || mentions(port.name, "audio") ||
                                        mentions(port.name, "input_values"));
  return sound ? 16000 : 128;
}

/// Chooses the open extents, so that axes of one name agree.
class Shapes {
 public:
  Shapes(NamedShapes given_shapes, std::map<std::string, int64_t> dims, Ports ports)
      : given_(std::move(given_shapes)), extents_(std::move(dims)) {
    check_names(ports);
    for (const om2_port* port : ports) {
      const std::vector<int64_t> shape = given(*port);
      for (size_t axis = 0; axis < std::min(port->rank, shape.size()); ++axis) {
        if (shape[axis] >= 0) note(port->axes[axis].name, shape[axis]);
      }
    }
    for (const om2_port* port : ports) {
      for (size_t axis = 0; axis < port->rank; ++axis) {
        const std::string_view name = port->axes[axis].name;
        if (name.find('+') == std::string_view::npos) note(name, guess(*port, axis));
      }
    }
  }

  std::vector<int64_t> of(const om2_port& port) const {
    std::vector<int64_t> shape = given(port);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] < 0) shape[axis] = axis < port.rank ? choose(port, axis) : 1;
    }
    return shape;
  }

 private:
  void check_names(Ports ports) const {
    auto unknown_inputs = given_;
    auto unknown_axes = extents_;
    for (const om2_port* port : ports) {
      unknown_inputs.erase(port->name);
      for (const om2_axis& axis : std::span(port->axes, port->rank)) unknown_axes.erase(axis.name);
    }
    if (unknown_inputs.empty() && unknown_axes.empty()) return;
    throw Error(Fault::kArgument,
                unknown_inputs.empty()
                    ? fmt::format("no input has an axis called '{}'", unknown_axes.begin()->first)
                    : fmt::format("no input is called '{}'", unknown_inputs.begin()->first),
                "'om2 inspect' lists the inputs and their axes");
  }

  std::vector<int64_t> given(const om2_port& port) const {
    const auto found = given_.find(port.name);
    return found != given_.end() ? found->second : std::vector<int64_t>(port.rank, -1);
  }

  void note(std::string_view name, int64_t extent) {
    if (!name.empty()) extents_.emplace(name, extent);
  }

  static int64_t guess(const om2_port& port, size_t axis) {
    return std::max(port.axes[axis].min, std::min(usual_extent(port, axis), port.axes[axis].max));
  }

  int64_t choose(const om2_port& port, size_t axis) const {
    const std::string name = port.axes[axis].name;
    if (const auto found = extents_.find(name); found != extents_.end()) return found->second;
    if (name.empty() || port.axes[axis].min == port.axes[axis].max) return guess(port, axis);
    int64_t sum = 0;  // Of a name such as "past_length + length".
    for (const std::string_view term : split(name, "+")) {
      const auto found = extents_.find(std::string(term));
      const int64_t extent =
          found != extents_.end() ? found->second : whole_number(term).value_or(0);
      sum += std::min(extent, INT64_MAX - sum);
    }
    return sum;
  }

  NamedShapes given_;
  std::map<std::string, int64_t> extents_;
};

/// One element: floats in (0, 1), random pixels, and otherwise what is valid as an id or a mask.
uint64_t element_bits(std::string_view name, ElementType type, std::mt19937& random) {
  using enum ElementType;
  const bool mask = mentions(name, "mask");
  const uint32_t noise = mask ? 0 : static_cast<uint32_t>(random());
  const float real = mask ? 1 : (static_cast<float>(noise % 4096) + 0.5F) / 4096;
  if (type == kF32) return std::bit_cast<uint32_t>(real);
  if (type == kF64) return std::bit_cast<uint64_t>(double{real});
  if (type == kBF16) return std::bit_cast<uint32_t>(real) >> 16;
  if (type == kF16) return (std::bit_cast<uint32_t>(real) >> 13) - ((127 - 15) << 10);
  if (mask) return 1;
  if (type == kBool || mentions(name, "type") || mentions(name, "segment")) return 0;
  return type == kU8 || type == kI8 ? noise : 1;
}

TensorData filled(const om2_port& port, std::vector<int64_t> shape) {
  const auto type = static_cast<ElementType>(port.type);
  const auto count = static_cast<int64_t>(element_count(shape));
  const auto element = static_cast<size_t>(bytes_of(type, 1));
  std::vector<std::byte> data(static_cast<size_t>(bytes_of(type, count)));
  std::mt19937 random(1);
  for (size_t at = 0; at < data.size(); at += element) {
    const uint64_t bits = element_bits(port.name, type, random);
    std::memcpy(&data[at], &bits, element);
  }
  return {type, std::move(shape), Bytes::holding(std::move(data))};
}

}  // namespace

std::vector<NamedTensor> make_up_inputs(const ExtentFlags& flags, Ports ports) {
  const Shapes shapes(parse_shapes(flags.shapes), parse_fixed_dims("--dim", flags.dims), ports);
  std::vector<NamedTensor> tensors;
  for (const om2_port* port : ports) {
    const std::string name = port->kind == OM2_SEQUENCE ? element_name(port->name, 0) : port->name;
    tensors.push_back({name, filled(*port, shapes.of(*port))});
  }
  return tensors;
}

std::vector<std::vector<int64_t>> make_up_shapes(NamedShapes given,
                                                 std::map<std::string, int64_t> dims,
                                                 std::span<const ValueInfo> inputs) {
  std::vector<std::vector<om2_axis>> axes(inputs.size());
  std::vector<om2_port> ports(inputs.size());
  std::vector<const om2_port*> list;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const AxisInfo& axis : inputs[i].axes)
      axes[i].push_back({axis.min, axis.max, axis.name.c_str()});
    ports[i] = {.name = inputs[i].name.c_str(), .rank = axes[i].size(), .axes = axes[i].data()};
    list.push_back(&ports[i]);
  }
  const Shapes shapes(std::move(given), std::move(dims), list);
  std::vector<std::vector<int64_t>> chosen;
  for (const om2_port& port : ports) {
    const auto fits = [](int64_t extent, const om2_axis& axis) {
      return axis.min <= extent && extent <= axis.max;
    };
    if (!std::ranges::equal(chosen.emplace_back(shapes.of(port)), std::span(port.axes, port.rank),
                            fits)) {
      throw Error(Fault::kArgument, fmt::format("the input '{}' cannot have that shape", port.name),
                  "'om2 inspect' lists the inputs and their axes");
    }
  }
  return chosen;
}

}  // namespace om2::cli
