#include "compiler/ops/table.h"

#include <vector>

namespace om2 {

// The build writes operator_files.inc: OM2_OPERATOR_FILE(NAME) for each file of operators.
#define OM2_OPERATOR_FILE(name) std::span<const OpDef> name##_operators();
#include "operator_files.inc"
#undef OM2_OPERATOR_FILE

std::span<const OpDef> all_operators() {
  static const std::vector<OpDef> kAll = [] {
    std::vector<OpDef> all;
#define OM2_OPERATOR_FILE(name) \
  for (const OpDef& row : name##_operators()) all.push_back(row);
#include "operator_files.inc"
#undef OM2_OPERATOR_FILE
    return all;
  }();
  return kAll;
}

const OpDef* find_operator(std::string_view domain, std::string_view type) {
  for (const OpDef& row : all_operators()) {
    if (row.type == type && row.domain == domain) return &row;
  }
  return nullptr;
}

}  // namespace om2
