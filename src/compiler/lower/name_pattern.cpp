#include "compiler/lower/name_pattern.h"

namespace om2 {

NamePattern::NamePattern(std::string_view text) : pieces_(1) {
  for (const char letter : text) {
    if (letter == '*') {
      pieces_.emplace_back();
    } else {
      pieces_.back() += letter;
    }
  }
}

std::optional<std::vector<std::string_view>> NamePattern::match(std::string_view name) const {
  std::vector<std::string_view> texts;
  if (!name.starts_with(pieces_.front())) return std::nullopt;
  name.remove_prefix(pieces_.front().size());
  for (size_t piece = 1; piece < pieces_.size(); ++piece) {
    const size_t at = piece == stars() ? name.rfind(pieces_[piece]) : name.find(pieces_[piece]);
    if (at == std::string_view::npos) return std::nullopt;
    texts.push_back(name.substr(0, at));
    name.remove_prefix(at + pieces_[piece].size());
  }
  return name.empty() ? std::optional(texts) : std::nullopt;
}

std::string NamePattern::fill(const std::vector<std::string_view>& texts) const {
  std::string name = pieces_.front();
  for (size_t star = 0; star < stars(); ++star) name.append(texts[star]).append(pieces_[star + 1]);
  return name;
}

}  // namespace om2
