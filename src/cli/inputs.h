#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/tensor.h"
#include "om2/om2.h"

namespace om2::cli {

using Ports = std::span<const om2_port* const>;

/// The file that a value of --input names.
std::string file_of_input(const std::string& flag, Ports ports);

/// Reads the values of --input: NAME=x.npy, all.npz, or x.npy alone for a model with one input.
std::vector<NamedTensor> read_inputs(std::span<const std::string> flags, Ports ports);

/// Inputs that most models accept; the same ones every time.
std::vector<NamedTensor> make_up_inputs(const ExtentFlags& flags, Ports ports);

using NamedShapes = std::map<std::string, std::vector<int64_t>>;

/// The shapes that those would have, for a model that is not loaded.
std::vector<std::vector<int64_t>> make_up_shapes(NamedShapes given,
                                                 std::map<std::string, int64_t> dims,
                                                 std::span<const ValueInfo> inputs);

/// Tensors as the C API takes them, with NAME/0, NAME/1 and so on gathered into sequences.
class InputValues {
 public:
  /// Both arguments must outlive the object.
  InputValues(std::span<const NamedTensor> tensors, Ports ports);
  InputValues(const InputValues&) = delete;
  InputValues& operator=(const InputValues&) = delete;

  std::span<const om2_value> values() const { return values_; }

 private:
  std::vector<om2_value> values_;
  std::vector<std::vector<om2_value>> sequences_;
};

}  // namespace om2::cli
