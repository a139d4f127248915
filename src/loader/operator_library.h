#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "archive/custom_info.h"
#include "loader/library.h"
#include "om2/custom_op.h"

namespace om2 {

/// A library of custom operators, loaded from memory. Errors do not name it.
class OperatorLibrary {
 public:
  static constexpr const char* kEntry = "om2_op_library_entry";

  struct Operator {
    std::string domain;  // Empty for ai.onnx.
    std::string type;
    int64_t version;
    const om2_operator* row;  // Use it through steps_of().
  };

  /// Throws Fault::kArchive when it will not load or its table is broken.
  OperatorLibrary(std::span<const std::byte> image, const CustomLibraryInfo& info);

  /// Of its table of operators.
  const void* address() const { return table_; }
  const std::vector<Operator>& operators() const { return operators_; }

  /// Throws Fault::kVersion if the library was built for a newer interface.
  const om2_operator& steps_of(const Operator& chosen) const;

 private:
  Library code_;
  const om2_op_library* table_;
  std::vector<Operator> operators_;
};

}  // namespace om2
