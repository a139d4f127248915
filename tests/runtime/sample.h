#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "archive/debug_info.h"
#include "archive/model_info.h"
#include "base/target.h"
#include "om2/om2.hpp"
#include "om2/program_abi.h"
#include "support/scratch_file.h"

namespace om2::test {

using Values = std::vector<int64_t>;

/// A hand-written model, which a test may alter before it loads it and must keep while it runs it.
/// As made, it takes a and b, int64[n], and gives y = ((a + w) op b) + a, where w[i] is i and op is
/// the kernel `middle_kernel` of kernels.c.
struct Sample {
  static constexpr int64_t kMaxLength = 1 << 14;
  enum Slot : uint8_t { kZeroSlot, kLengthSlot, kBytesSlot, kSlotCount };
  enum Buffer : uint8_t { kFirst, kSecond, kA, kB, kW, kY, kSpare };

  explicit Sample(const std::string& middle_kernel = "add");

  /// Writes the archive, makes this the program that the next load finds, and returns the path.
  const std::string& write();
  Model load(const om2_load_options& options = {}) { return Model(write(), options); }

  ModelInfo info;
  DebugInfo debug;
  std::vector<Target> targets;
  std::vector<om2_buffer> buffers;
  int (*run)(om2_frame* frame);

 private:
  om2_program program_{};
  ScratchFile file_;
};

/// A vector of int64 as an input.
struct Input {
  Input(const char* name, Values data) : name(name), data(std::move(data)) {}
  operator om2_value() const { return input_tensor(name, OM2_INT64, shape, data); }

  const char* name;
  Values data;
  Values shape = {std::ssize(data)};
};

Values values_of(const om2_value& tensor);

/// Whether a Sample as made gives the right result for inputs of this length.
bool runs_right(const Model& model, int64_t length);

/// Matches a function that throws this status, with the text in its message.
inline auto fails(om2_status status, const std::string& text) {
  return testing::Throws<Exception>(
      testing::AllOf(testing::Property(&Exception::status, status),
                     testing::Property(&Exception::what, testing::HasSubstr(text))));
}

}  // namespace om2::test
