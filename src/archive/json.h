#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "archive/debug_info.h"
#include "archive/format.h"
#include "archive/model_info.h"

// The archive's JSON entries. The parsers ignore unknown fields, and throw Fault::kArchive.
namespace om2 {

std::string manifest_json(const format::Manifest& manifest);
std::string model_info_json(const ModelInfo& info);
std::string debug_info_json(const DebugInfo& debug);

/// Throws Fault::kVersion, before it looks at the rest, when the archive needs a newer reader.
format::Manifest parse_manifest(std::span<const std::byte> text);
ModelInfo parse_model_info(std::span<const std::byte> text);
DebugInfo parse_debug_info(std::span<const std::byte> text);

}  // namespace om2
