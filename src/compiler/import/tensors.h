#pragma once

#include <unordered_map>
#include <utility>

#include "base/tensor_data.h"
#include "compiler/import/external_data.h"
#include "om2_onnx.pb.h"

namespace om2 {

/// Gives tensors as dense bytes, however they are stored. A string tensor keeps only its shape.
/// Each is converted once, even if it stands in a function with many calls.
class TensorReader {
 public:
  /// The messages must come from without_tensor_data(file).
  TensorReader(Bytes file, ExternalData external)
      : file_(std::move(file)), external_(std::move(external)) {}

  TensorData read(const proto::TensorProto& tensor);
  TensorData read(const proto::SparseTensorProto& tensor);

  /// The result of a Constant node with this attribute.
  TensorData read(const proto::AttributeProto& value);

  const ExternalData& external() const { return external_; }

 private:
  TensorData convert(const proto::TensorProto& tensor);
  TensorData convert(const proto::SparseTensorProto& tensor);
  TensorData convert(const proto::AttributeProto& value);
  TensorData read_once(const auto& message);

  Bytes file_;
  ExternalData external_;
  std::unordered_map<const void*, TensorData> converted_;
  int64_t sparse_bytes_ = 0;
};

/// The declared type or, in files too old to declare one, that of the field which is set.
proto::AttributeProto::AttributeType type_of(const proto::AttributeProto& attribute);

}  // namespace om2
