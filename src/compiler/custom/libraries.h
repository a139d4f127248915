#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/target.h"
#include "compiler/compile.h"
#include "loader/operator_library.h"

namespace om2 {

struct CustomLibrary {
  CustomLibraryInfo info;
  Bytes image;
  OperatorLibrary code;
};

/// The libraries of custom operators that a compile is given: built, checked and loaded.
class CustomLibraries {
 public:
  struct Choice {
    std::shared_ptr<const CustomLibrary> library;
    const OperatorLibrary::Operator* chosen;
  };

  /// Sources are built so as to run wherever one of `targets` does, and here.
  CustomLibraries(const CompileOptions& options, const std::vector<Target>& targets);

  /// Whether there is such an operator, of any version.
  bool has(std::string_view domain, std::string_view type) const;
  /// The newest version that is not past `opset`.
  std::optional<Choice> find(std::string_view domain, std::string_view type, int64_t opset) const;

  /// For messages: a line for each library, with its operators.
  std::string contents() const;

 private:
  void add(const std::string& path, const Target& target, const CompileOptions& options);
  void require_new(const OperatorLibrary::Operator& offered) const;

  std::vector<std::shared_ptr<const CustomLibrary>> libraries_;
  std::vector<Choice> operators_;
};

}  // namespace om2
