#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace om2 {

/// A name in which each * stands for any text. Unlike fnmatch, it tells what that text was, and
/// leaves alone the brackets that tensors' names may hold.
class NamePattern {
 public:
  explicit NamePattern(std::string_view text);

  size_t stars() const { return pieces_.size() - 1; }
  /// What each * stands for, the earlier ones as short as they can be.
  std::optional<std::vector<std::string_view>> match(std::string_view name) const;
  /// The name in which they stand for `texts`.
  std::string fill(const std::vector<std::string_view>& texts) const;

 private:
  std::vector<std::string> pieces_;  // Between the stars.
};

}  // namespace om2
