#include "cli/extents.h"

#include <fmt/core.h>

#include "cli/text.h"

namespace om2::cli {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

[[noreturn]] void refuse(std::string_view flag, std::string_view value, const std::string& remedy) {
  throw Error(Fault::kArgument, fmt::format("cannot understand {} '{}'", flag, value), remedy);
}

template <class Value>
void add_once(std::map<std::string, Value>& map, std::string_view flag, std::string_view name,
              Value value) {
  if (map.emplace(name, std::move(value)).second) return;
  throw Error(Fault::kArgument, fmt::format("{} names '{}' twice", flag, name), "keep one of them");
}

std::optional<ExtentRange> parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  const std::optional min = whole_number(text.substr(0, dots));
  std::optional max = min;
  if (dots != kNowhere)
    max = text.ends_with("..") ? INT64_MAX : whole_number(text.substr(dots + 2));
  if (!min || !max || *min > *max) return std::nullopt;
  return ExtentRange{*min, *max};
}

/// Names may hold commas and equals signs, so an item ends only at a comma that follows a range.
std::map<std::string, ExtentRange> parse_ranges(std::string_view flag,
                                                std::span<const std::string> values,
                                                const std::string& remedy) {
  std::map<std::string, ExtentRange> ranges;
  for (const std::string_view value : values) {
    for (size_t start = 0, end = 0; end != kNowhere;) {
      end = value.find(',', end + 1);
      const std::string_view item = value.substr(0, end).substr(start);
      const size_t equals = item.rfind('=');
      const std::optional range =
          equals == kNowhere ? std::nullopt : parse_range(trimmed(item.substr(equals + 1)));
      if (range) {
        add_once(ranges, flag, trimmed(item.substr(0, equals)), *range);
        start = end + 1;
      } else if (end == kNowhere) {
        refuse(flag, value, remedy);
      }
    }
  }
  return ranges;
}

}  // namespace

std::map<std::string, std::vector<int64_t>> parse_shapes(std::span<const std::string> values) {
  const std::string remedy = "write NAME=1x3x224x224, with -1 for an axis that stays open";
  std::map<std::string, std::vector<int64_t>> shapes;
  for (const std::string_view value : values) {
    const size_t equals = value.rfind('=');
    if (equals == kNowhere) refuse("--shape", value, remedy);
    std::vector<int64_t> shape;
    for (const std::string_view piece : split(trimmed(value.substr(equals + 1), " []()"), "xX,")) {
      const std::optional extent = piece == "-1" || piece == "?" ? -1 : whole_number(piece);
      if (!extent) refuse("--shape", value, remedy);
      shape.push_back(*extent);
    }
    add_once(shapes, "--shape", value.substr(0, equals), std::move(shape));
  }
  return shapes;
}

std::map<std::string, ExtentRange> parse_dims(std::span<const std::string> values) {
  return parse_ranges("--dim", values,
                      "write AXIS=N or AXIS=MIN..MAX, as in batch=1 or seq=1..512");
}

std::map<std::string, int64_t> parse_fixed_dims(std::string_view flag,
                                                std::span<const std::string> values) {
  const std::string remedy = "write one extent for each axis, as in batch=1,seq=128";
  std::map<std::string, int64_t> extents;
  for (const auto& [name, range] : parse_ranges(flag, values, remedy)) {
    if (range.min != range.max) refuse(flag, name, remedy);
    extents[name] = range.min;
  }
  return extents;
}

}  // namespace om2::cli
