#include "compiler/import/wire.h"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>

#include "base/error.h"
#include "om2_onnx.pb.h"

namespace om2 {
namespace {

using google::protobuf::internal::WireFormatLite;
using proto::TensorProto;

constexpr size_t kLongestVarint = 10;
// Parsed, even an empty message takes some 200 bytes.
constexpr int64_t kMostMessages = 16 * kMostNodes;
// Shorter float lists stay, since they may come in several pieces.
constexpr size_t kLeastLiftedList = 1024;

enum class Message : uint8_t { kModel, kFunction, kGraph, kNode, kAttribute, kSparse, kTensor };

/// A field on the way from the model to a tensor.
struct Step {
  Message from;
  int field;
  Message to;
};

using enum Message;
constexpr Step kSteps[] = {
    {kModel, proto::ModelProto::kGraphFieldNumber, kGraph},
    {kModel, proto::ModelProto::kFunctionsFieldNumber, kFunction},
    {kFunction, proto::FunctionProto::kNodeFieldNumber, kNode},
    {kFunction, proto::FunctionProto::kAttributeProtoFieldNumber, kAttribute},
    {kGraph, proto::GraphProto::kNodeFieldNumber, kNode},
    {kGraph, proto::GraphProto::kInitializerFieldNumber, kTensor},
    {kGraph, proto::GraphProto::kSparseInitializerFieldNumber, kSparse},
    {kNode, proto::NodeProto::kAttributeFieldNumber, kAttribute},
    {kAttribute, proto::AttributeProto::kTFieldNumber, kTensor},
    {kAttribute, proto::AttributeProto::kGFieldNumber, kGraph},
    {kAttribute, proto::AttributeProto::kSparseTensorFieldNumber, kSparse},
    {kSparse, proto::SparseTensorProto::kValuesFieldNumber, kTensor},
    {kSparse, proto::SparseTensorProto::kIndicesFieldNumber, kTensor},
};

struct Field {
  int number = 0;
  uint64_t integer = 0;
  std::optional<std::string_view> payload;  // Of a length-delimited field.
  std::string_view whole;
};

bool take_varint(std::string_view& rest, uint64_t& value) {
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t*>(rest.data()),
      static_cast<int>(std::min(rest.size(), kLongestVarint)));
  if (!stream.ReadVarint64(&value)) return false;
  rest.remove_prefix(stream.CurrentPosition());
  return true;
}

std::optional<Field> take_field(std::string_view& rest) {
  const char* start = rest.data();
  uint64_t wide_tag = 0;
  if (!take_varint(rest, wide_tag) || wide_tag > UINT32_MAX) return std::nullopt;
  const auto tag = static_cast<uint32_t>(wide_tag);
  Field field{.number = WireFormatLite::GetTagFieldNumber(tag)};
  uint64_t size = 0;
  switch (WireFormatLite::GetTagWireType(tag)) {
    case WireFormatLite::WIRETYPE_VARINT:
      if (!take_varint(rest, field.integer)) return std::nullopt;
      break;
    case WireFormatLite::WIRETYPE_LENGTH_DELIMITED:
      if (!take_varint(rest, size)) return std::nullopt;
      field.payload = rest.substr(0, size);
      break;
    case WireFormatLite::WIRETYPE_FIXED32:
      size = sizeof(uint32_t);
      break;
    case WireFormatLite::WIRETYPE_FIXED64:
      size = sizeof(uint64_t);
      break;
    default:
      return std::nullopt;
  }
  if (field.number == 0 || size > rest.size()) return std::nullopt;
  rest.remove_prefix(size);
  field.whole = {start, rest.begin()};
  return field;
}

void put_message(int number, std::string_view message, std::string& out) {
  for (const uint64_t value :
       {uint64_t{WireFormatLite::MakeTag(number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED)},
        message.size()}) {
    uint8_t varint[kLongestVarint];
    out.append(varint,
               google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, varint));
  }
  out += message;
}

bool is_plain_data(int number, size_t size, uint64_t data_type) {
  if (number == TensorProto::kRawDataFieldNumber) return size > 0;
  return size >= kLeastLiftedList &&
         ((number == TensorProto::kFloatDataFieldNumber && data_type == TensorProto::FLOAT) ||
          (number == TensorProto::kDoubleDataFieldNumber && data_type == TensorProto::DOUBLE));
}

class Copier {
 public:
  explicit Copier(const char* file) : file_(file) {}

  std::optional<std::string> copy(Message kind, std::string_view rest, int depth) {
    if (depth > kMostMessageDepth || ++messages_ > kMostMessages) {
      throw Error(Fault::kUnsupported,
                  fmt::format("the model has over {} nodes, or nests over {} deep", kMostNodes,
                              kMostNesting),
                  "split or simplify the model");
    }
    if (kind == kTensor) return copy_tensor(rest);
    std::string out;
    while (!rest.empty()) {
      const std::optional<Field> field = take_field(rest);
      if (!field) return std::nullopt;
      const Step* step = std::ranges::find_if(kSteps, [&](const Step& candidate) {
        return candidate.from == kind && candidate.field == field->number;
      });
      if (step == std::end(kSteps) || !field->payload) {
        out += field->whole;
      } else if (const auto inner = copy(step->to, *field->payload, depth + 1)) {
        put_message(field->number, *inner, out);
      } else {
        return std::nullopt;
      }
    }
    return out;
  }

 private:
  std::optional<std::string> copy_tensor(std::string_view rest) const {
    std::string out;
    uint64_t data_type = TensorProto::UNDEFINED;
    while (!rest.empty()) {
      const std::optional<Field> field = take_field(rest);
      if (!field) return std::nullopt;
      if (field->number == TensorProto::kSegmentFieldNumber) {
        throw Error(Fault::kUnsupported, "a tensor is stored in segments",
                    "save the model with external data instead");
      }
      if (field->number == TensorProto::kDataTypeFieldNumber) data_type = field->integer;
      if (field->payload && is_plain_data(field->number, field->payload->size(), data_type)) {
        TensorProto::Segment range;
        range.set_begin(field->payload->data() - file_);
        range.set_end(range.begin() + std::ssize(*field->payload));
        put_message(TensorProto::kSegmentFieldNumber, range.SerializeAsString(), out);
      } else {
        out += field->whole;
      }
    }
    return out;
  }

  const char* file_;
  int64_t messages_ = 0;
};

}  // namespace

std::optional<std::string> without_tensor_data(std::string_view file) {
  return Copier(file.begin()).copy(kModel, file, 0);
}

}  // namespace om2
