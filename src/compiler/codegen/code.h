#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/element_type.h"
#include "compiler/graph/dim.h"

namespace om2 {

/// Indented C++ text.
class Code {
 public:
  void line(std::string_view text);
  /// Writes `head {`, and indents what follows.
  void open(std::string_view head);
  void close(std::string_view tail = "");

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  size_t depth_ = 1;
};

std::string comma_separated(const std::vector<std::string>& items);
std::string integer_text(int64_t value);
/// An atom that is not a leaf, on the texts of its arguments. Needs kernels/index.h.
std::string atom_text(const Atom& atom, const std::vector<std::string>& args);
/// The type's tag in kernels/elements.h.
std::string_view tag_of(ElementType type);

}  // namespace om2
