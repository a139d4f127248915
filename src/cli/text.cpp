#include "cli/text.h"

#include <fmt/core.h>

namespace om2::cli {

std::string size_text(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} bytes", bytes);
  double size = static_cast<double>(bytes) / 1000;
  std::string_view prefixes = "kMGT";
  while (size >= 1000 && prefixes.size() > 1) {
    size /= 1000;
    prefixes.remove_prefix(1);
  }
  return fmt::format("{:.1f} {}B", size, prefixes[0]);
}

std::string time_text(double ms) {
  if (ms < 1) return fmt::format("{:.1f} us", ms * 1000);
  return ms < 1000 ? fmt::format("{:.2f} ms", ms) : fmt::format("{:.2f} s", ms / 1000);
}

}  // namespace om2::cli
