#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace om2::cli {

/// A flag as the C API takes an option.
inline const char* null_if_empty(const std::string& text) {
  return text.empty() ? nullptr : text.c_str();
}

inline std::string_view trimmed(std::string_view text, std::string_view unwanted = " ") {
  const size_t first = text.find_first_not_of(unwanted);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(unwanted) - first + 1);
}

/// The trimmed pieces between any of `separators`; none for empty text.
inline std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const size_t end = text.find_first_of(separators);
    pieces.push_back(trimmed(text.substr(0, end)));
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  }
  return pieces;
}

/// The number, 0 or more, that is all of `text`.
inline std::optional<int64_t> whole_number(std::string_view text) {
  int64_t number = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || stop != text.end() || number < 0) return std::nullopt;
  return number;
}

/// "1.5 MB" and "3.20 ms".
std::string size_text(int64_t bytes);
std::string time_text(double ms);

}  // namespace om2::cli
