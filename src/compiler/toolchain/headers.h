#pragma once

#include <map>
#include <string_view>

#include "base/bytes.h"

namespace om2 {

/// Texts by name.
using Headers = std::map<std::string_view, std::string_view>;

/// The embedded headers that `source` includes, directly or through others.
Headers headers_included_by(std::string_view source);

ContentId id_of(const Headers& headers);

}  // namespace om2
