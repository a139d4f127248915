#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace om2 {

ContentId content_id(std::span<const std::byte> bytes);

/// The id of a list of texts. Where one ends and the next begins is part of it.
ContentId content_id_of_parts(const std::vector<std::string_view>& parts);

}  // namespace om2
