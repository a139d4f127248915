#include "compiler/codegen/code.h"

#include <fmt/core.h>

#include "base/element_tags.h"
#include "base/error.h"

namespace om2 {

void Code::line(std::string_view text) {
  text_.append(2 * depth_, ' ').append(text).push_back('\n');
}

void Code::open(std::string_view head) {
  line(std::string(head) + (head.empty() ? "{" : " {"));
  ++depth_;
}

void Code::close(std::string_view tail) {
  --depth_;
  line("}" + std::string(tail));
}

std::string comma_separated(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (&item == items.data() ? "" : ", ") + item;
  return text;
}

std::string integer_text(int64_t value) {
  if (value == INT64_MIN) return "(-__INT64_MAX__ - 1)";
  return std::to_string(value) + "L";
}

std::string atom_text(const Atom& atom, const std::vector<std::string>& args) {
  switch (atom.kind) {
    case Atom::Kind::kFloorDiv: {
      const bool natural = atom.args[0].bounds().min >= 0 && atom.args[1].bounds().min >= 0;
      return fmt::format("{}({}, {})", natural ? "quotient" : "floor_div", args[0], args[1]);
    }
    case Atom::Kind::kMin:
      return fmt::format("lesser({}, {})", args[0], args[1]);
    case Atom::Kind::kMax:
      return fmt::format("greater({}, {})", args[0], args[1]);
    case Atom::Kind::kLess:
      return fmt::format("{} < {}", args[0], args[1]);
    case Atom::Kind::kEqual:
      return fmt::format("{} == {}", args[0], args[1]);
    case Atom::Kind::kSelect:
      return fmt::format("{} != 0 ? {} : {}", args[0], args[1], args[2]);
    case Atom::Kind::kProduct:
      return fmt::format("{} * {}", args[0], args[1]);
    default:
      throw_internal("a symbol is used where it is not bound");
  }
}

std::string_view tag_of(ElementType type) {
#define OM2_TAG_NAME(Tag)   \
  case ElementType::k##Tag: \
    return #Tag;
  switch (type) {
    OM2_NUMERIC_TYPES(OM2_TAG_NAME)
    case ElementType::kString:
      break;
  }
#undef OM2_TAG_NAME
  throw_internal("a kernel is to work on strings");
}

}  // namespace om2
