#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/graph/shape.h"

namespace om2 {

/// Text with gaps for numbers that may be known only at run time.
struct Message {
  std::vector<std::string> text{""};  // One more than there are values.
  std::vector<Dim> values;

  void append(std::string_view piece) { text.back() += piece; }
  void append(const Dim& dim);
  void append(const Shape& shape);
  void append(const Message& other);
};

/// Joins text, Dims and Shapes: message("cannot reshape ", from, " to ", to).
Message message(const auto&... pieces) {
  Message result;
  (result.append(pieces), ...);
  return result;
}

/// With "?" in the gaps.
std::string to_string(const Message& message);

}  // namespace om2
