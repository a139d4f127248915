#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/codegen/code.h"

namespace om2 {

/// Writes the host program's code that evaluates Dims, each into a slot of the frame. That code
/// sees the slots after the constants as `v`, and an ExtentArithmetic as `m`.
class Slots {
 public:
  explicit Slots(Code& code) : code_(code), scopes_(1) {}

  /// What is evaluated between these is forgotten at the end.
  void enter() { scopes_.emplace_back(); }
  void leave() { scopes_.pop_back(); }

  /// A literal, or the slot that holds the value. For a symbol, that may be assigned to.
  std::string value(const Dim& dim);
  /// For a table: the number of a slot that holds the value, as a C++ expression.
  std::string number(const Dim& dim);

  /// Whether code that may overflow has been written since the last call.
  bool take_overflow_risk();

  const std::vector<int64_t>& constants() const { return constants_; }
  size_t variable_count() const { return variables_; }
  /// The slot of each symbol, by its id. Final once all the code is written.
  std::map<int, size_t> symbol_slots() const;

 private:
  size_t slot(const Dim& dim);
  std::string evaluate(const Dim& dim);

  Code& code_;
  std::vector<std::map<Fingerprint, size_t>> scopes_;
  std::map<int64_t, size_t> constant_numbers_;
  std::vector<int64_t> constants_;
  std::map<int, size_t> symbols_;
  size_t variables_ = 0;
  bool may_overflow_ = false;
};

}  // namespace om2
