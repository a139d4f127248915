#pragma once

#include <span>
#include <string_view>

#include "compiler/lower/operator.h"

namespace om2 {

/// Every operator. Each NAME.cpp in a folder under ops/ ends with its rows, which the build
/// collects: `std::span<const OpDef> NAME_operators()`. Code that they share is in ops/ itself.
std::span<const OpDef> all_operators();

const OpDef* find_operator(std::string_view domain, std::string_view type);

}  // namespace om2
