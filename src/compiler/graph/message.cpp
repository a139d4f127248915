#include "compiler/graph/message.h"

namespace om2 {

void Message::append(const Dim& dim) {
  if (dim.is_constant()) return append(std::to_string(dim.constant()));
  values.push_back(dim);
  text.emplace_back();
}

void Message::append(const Shape& shape) {
  append("[");
  for (const Dim& dim : shape) {
    if (&dim != shape.data()) append(", ");
    append(dim);
  }
  append("]");
}

void Message::append(const Message& other) {
  for (size_t gap = 0; gap < other.values.size(); ++gap) {
    append(other.text[gap]);
    append(other.values[gap]);
  }
  append(other.text.back());
}

std::string to_string(const Message& message) {
  std::string text = message.text[0];
  for (size_t gap = 1; gap < message.text.size(); ++gap) text += "?" + message.text[gap];
  return text;
}

}  // namespace om2
