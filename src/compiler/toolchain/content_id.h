#pragma once

#include <cstddef>
#include <span>

#include "archive/model_info.h"

namespace om2 {

ContentId content_id(std::span<const std::byte> bytes);

}  // namespace om2
