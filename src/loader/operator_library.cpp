#include "loader/operator_library.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "base/error.h"

namespace om2 {
namespace {

constexpr size_t kMostOperators = 100'000;

Library load(std::span<const std::byte> image, const CustomLibraryInfo& info) try {
  Library code(image);
  // These were not written to be unloaded: OpenMP's, for one, leaves threads running its code.
  for (const std::string& need : info.needs) {
    if (void* handle = dlopen(need.c_str(), RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE))
      dlclose(handle);
  }
  return code;
} catch (const Error& error) {
  if (error.fault() != Fault::kArchive) throw;
  const std::string needs = needs_beyond_runtime(info);
  throw Error(Fault::kArchive, error.cause(),
              needs.empty() ? "build it with all that it calls, on a system no newer than this one"
                            : fmt::format("install {} where the system finds it ($ORIGIN means "
                                          "nothing in an archive), or link that statically",
                                          needs));
}

void require_table(bool holds, std::string_view problem) {
  if (holds) return;
  throw Error(Fault::kArchive, fmt::format("its table of operators {}", problem),
              "fill it in as om2/custom_op.h describes");
}

}  // namespace

OperatorLibrary::OperatorLibrary(std::span<const std::byte> image, const CustomLibraryInfo& info)
    : code_(load(image, info)), table_(code_.function<decltype(&om2_op_library_entry)>(kEntry)()) {
  require_table(table_ != nullptr && table_->struct_size >= sizeof(om2_op_library) &&
                    table_->interface_version > 0,
                "is null, or lacks its struct_size or interface_version");
  require_table(table_->operators != nullptr && table_->operator_count <= kMostOperators,
                fmt::format("is null or has over {} rows", kMostOperators));
  const auto* next = reinterpret_cast<const std::byte*>(table_->operators);
  while (operators_.size() < table_->operator_count) {
    const auto* row = reinterpret_cast<const om2_operator*>(next);
    require_table(row->struct_size >= sizeof(om2_operator) &&
                      row->struct_size == table_->operators->struct_size && row->type != nullptr,
                  "has a row with a wrong struct_size or no type");
    const std::string domain = row->domain == nullptr ? "" : row->domain;
    operators_.push_back({domain == "ai.onnx" ? "" : domain, row->type, row->version, row});
    next += row->struct_size;
  }
}

const om2_operator& OperatorLibrary::steps_of(const Operator& chosen) const {
  const om2_operator& row = *chosen.row;
  if (table_->interface_version > OM2_OP_INTERFACE_VERSION ||
      row.struct_size > sizeof(om2_operator)) {
    throw Error(
        Fault::kVersion,
        fmt::format("it was built for a newer interface (version {}) than this om2 has ({})",
                    table_->interface_version, OM2_OP_INTERFACE_VERSION),
        "use a newer om2, or build the library with this one's om2/custom_op.h");
  }
  require_table(row.infer != nullptr && row.execute != nullptr, "lacks its infer or execute");
  return row;
}

}  // namespace om2
