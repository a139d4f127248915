#include "compiler/toolchain/headers.h"

#include <fmt/core.h>

#include "base/error.h"
#include "compiler/toolchain/content_id.h"
#include "compiler/toolchain/embedded_headers.h"

namespace om2 {
namespace {

const EmbeddedHeader& header_named(std::string_view name) {
  for (const EmbeddedHeader& header : embedded_headers()) {
    if (header.name == name) return header;
  }
  throw_internal(fmt::format("generated code includes '{}', which is not embedded", name));
}

void collect(std::string_view source, Headers& headers) {
  constexpr std::string_view kDirective = "#include \"";
  for (size_t at = source.find(kDirective); at != std::string_view::npos;
       at = source.find(kDirective)) {
    source.remove_prefix(at + kDirective.size());
    const EmbeddedHeader& header = header_named(source.substr(0, source.find('"')));
    if (headers.emplace(header.name, header.text).second) collect(header.text, headers);
  }
}

}  // namespace

Headers headers_included_by(std::string_view source) {
  Headers headers;
  collect(source, headers);
  return headers;
}

ContentId id_of(const Headers& headers) {
  std::vector<std::string_view> parts;
  for (const auto& [name, text] : headers) parts.insert(parts.end(), {name, text});
  return content_id_of_parts(parts);
}

}  // namespace om2
