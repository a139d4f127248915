// What a model's metadata says of its custom operators.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/element_type.h"

namespace om2 {

struct CustomLibraryInfo {
  std::string name;  // Of the file that it was given as.
  ContentId id;
  std::vector<std::string> needs;  // The shared libraries that it links.
  bool stays_loaded = false;       // The system may refuse to unload it.
};

/// Those of its needs that a machine may lack though it has om2's runtime; separated by commas.
std::string needs_beyond_runtime(const CustomLibraryInfo& library);
/// What the user should be told of those; empty if there are none.
std::string warning_about(const CustomLibraryInfo& library);

/// Its data is the elements, or for strings each of them followed by a zero.
struct CustomAttribute {
  std::string name;
  ElementType type = ElementType::kF32;
  std::vector<int64_t> shape;
  std::vector<size_t> lengths;  // Of the strings.
};

struct CustomTensor {
  static constexpr int kInferred = -1;

  int32_t type = 0;  // An ElementType, or 0 if there is no such tensor.
  /// For each axis: kInferred, or the number of the count that the operator decides.
  std::vector<int> axes;
  bool used = false;  // Of an input, the operator reads its data; of an output, the model does.

  bool operator==(const CustomTensor&) const = default;
};

/// program_abi.h describes the tasks that call it.
struct CustomNodeInfo {
  std::string name;
  std::string domain;
  std::string type;
  int64_t version = 0;  // The operator's.
  int64_t opset = 0;    // The model's.
  size_t library = 0;   // Into ModelInfo::custom_libraries.
  std::vector<CustomTensor> inputs;
  std::vector<CustomTensor> outputs;  // May be more than the node's.
  size_t output_count = 0;            // The node's.
  size_t counts = 0;                  // How many extents the operator decides.
  std::vector<CustomAttribute> attributes;
  size_t state_bytes = 0;
  /// Into ModelInfo::weights: the data of each attribute, and then the state if there is any.
  size_t first_weight = 0;

  size_t weight_count() const { return attributes.size() + (state_bytes > 0 ? 1 : 0); }
};

/// Whether all that it refers to is in a model with so many libraries and weights.
bool is_consistent(const CustomNodeInfo& node, size_t libraries, size_t weights);

/// "domain.Type", or the type alone in ONNX's own domain.
std::string operator_name(const std::string& domain, const std::string& type);

/// "node 'name' (Type): library 'libfoo.so'", for Error::within.
std::string place_of(const CustomNodeInfo& node, const std::string& library);

}  // namespace om2
