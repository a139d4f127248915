// The values of --shape, --dim and --gear. Each function throws Fault::kArgument, quoting the flag.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/compile.h"

namespace om2::cli {

/// Each is NAME=1x3x224x224 or NAME=1,3,224,224. An open axis, typed as -1 or ?, is -1.
std::map<std::string, std::vector<int64_t>> parse_shapes(std::span<const std::string> values);

/// Each is a list of AXIS=N, AXIS=MIN..MAX or AXIS=MIN.., with commas between.
std::map<std::string, ExtentRange> parse_dims(std::span<const std::string> values);

/// The same without ranges. `flag` is for messages.
std::map<std::string, int64_t> parse_fixed_dims(std::string_view flag,
                                                std::span<const std::string> values);

}  // namespace om2::cli
