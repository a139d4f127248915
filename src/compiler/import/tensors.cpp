#include "compiler/import/tensors.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "compiler/import/model_limits.h"
#include "compiler/import/refusal.h"
#include "compiler/import/types.h"

namespace om2 {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores little-endian data");

using proto::AttributeProto;
using Dims = google::protobuf::RepeatedField<int64_t>;

int64_t count_elements(const Dims& dims) {
  check_rank(dims.size());
  int64_t count = 1;  // Of the nonzero axes, so that an empty tensor's strides cannot overflow.
  for (const int64_t extent : dims) {
    if (extent < 0) throw invalid_model(fmt::format("it has an axis of length {}", extent));
    if (extent > kMostElements / count) throw invalid_model("its shape is impossibly large");
    count *= std::max<int64_t>(extent, 1);
  }
  return std::ranges::count(dims, 0) > 0 ? 0 : count;
}

/// The low `bits` bits of each entry, end to end.
template <class Entry>
Bytes packed(const google::protobuf::RepeatedField<Entry>& entries, size_t bits) {
  std::vector<uint8_t> bytes((entries.size() * bits + 7) / 8);
  size_t position = 0;
  for (const Entry entry : entries) {
    if (bits % 8 == 0) {
      std::memcpy(&bytes[position / 8], &entry, std::min(bits / 8, sizeof entry));
    } else {
      const unsigned window = (static_cast<unsigned>(entry) & ((1U << bits) - 1)) << position % 8;
      bytes[position / 8] |= window;
      if (window >> 8 != 0) bytes[position / 8 + 1] |= window >> 8;
    }
    position += bits;
  }
  return Bytes::holding(std::move(bytes));
}

/// The bytes of the list that onnx.proto assigns to the type.
Bytes listed_data(const proto::TensorProto& tensor, ElementType type) {
  const int bits = bits_of(type);
  switch (type) {
    case ElementType::kF32:
      return packed(tensor.float_data(), bits);
    case ElementType::kF64:
      return packed(tensor.double_data(), bits);
    case ElementType::kI64:
      return packed(tensor.int64_data(), bits);
    case ElementType::kU32:
    case ElementType::kU64:
      return packed(tensor.uint64_data(), bits);
    default:
      // Types of 2 and 4 bits come as ready-packed bytes; those of 6, one to an entry.
      return packed(tensor.int32_data(), 8 % bits == 0 ? 8 : bits);
  }
}

int64_t index_at(const TensorData& indices, size_t position) {
  const size_t size = bits_of(indices.type) / 8;
  int64_t index = 0;
  std::memcpy(&index, &indices.bytes.view[position * size], size);
  const size_t unused = 64 - 8 * size;
  return is_signed(indices.type) ? index << unused >> unused : index;
}

/// Copies each value to its place in `dense`. An index is either flat or has an entry per axis.
void scatter(const TensorData& values, const TensorData& indices, const Dims& dims,
             std::vector<std::byte>& dense) {
  const size_t size = bits_of(values.type) / 8;
  const auto count = static_cast<int64_t>(values.bytes.view.size() / size);
  const bool flat = indices.shape == std::vector{count};
  if (!is_integer(indices.type) || bits_of(indices.type) < 8 ||
      (!flat && indices.shape != std::vector<int64_t>{count, dims.size()})) {
    throw invalid_model("its sparse indices do not match its values");
  }
  const std::vector<int64_t> extents =
      flat ? std::vector{count_elements(dims)} : std::vector(dims.begin(), dims.end());
  size_t next = 0;
  for (int64_t value = 0; value < count; ++value) {
    int64_t place = 0;
    for (const int64_t extent : extents) {
      const int64_t index = index_at(indices, next++);
      if (index < 0 || index >= extent)
        throw invalid_model(fmt::format("its sparse index {} is out of range", index));
      place = place * extent + index;
    }
    std::memcpy(&dense[place * size], &values.bytes.view[value * size], size);
  }
}

}  // namespace

TensorData TensorReader::read_once(const auto& message) {
  auto entry = converted_.find(&message);
  if (entry == converted_.end()) entry = converted_.emplace(&message, convert(message)).first;
  return entry->second;
}

TensorData TensorReader::read(const proto::TensorProto& tensor) { return read_once(tensor); }
TensorData TensorReader::read(const proto::SparseTensorProto& tensor) { return read_once(tensor); }
TensorData TensorReader::read(const AttributeProto& value) { return read_once(value); }

TensorData TensorReader::convert(const proto::TensorProto& tensor) {
  TensorData data{read_element_type(tensor.data_type()),
                  {tensor.dims().begin(), tensor.dims().end()}};
  const auto size = static_cast<size_t>(bytes_of(data.type, count_elements(tensor.dims())));
  if (data.type == ElementType::kString) return data;
  if (tensor.data_location() == proto::TensorProto::EXTERNAL) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    data.bytes = external_.read(entries, size);
  } else if (tensor.has_segment()) {
    data.bytes =
        file_.part(tensor.segment().begin(), tensor.segment().end() - tensor.segment().begin());
  } else {
    data.bytes = listed_data(tensor, data.type);
  }
  if (data.bytes.view.size() != size) {
    throw invalid_model(fmt::format("it has {} bytes of {} data, but its shape needs {}",
                                    data.bytes.view.size(), name_of(data.type), size));
  }
  return data;
}

TensorData TensorReader::convert(const proto::SparseTensorProto& tensor) {
  const TensorData values = convert(tensor.values());
  TensorData data{values.type, {tensor.dims().begin(), tensor.dims().end()}};
  const int64_t size = bytes_of(data.type, count_elements(tensor.dims()));
  if (data.type == ElementType::kString) return data;
  sparse_bytes_ += size;
  if (bits_of(data.type) < 8 || sparse_bytes_ > kMostSparseBytes) {
    throw Error(
        Fault::kUnsupported,
        fmt::format(
            "sparse tensors need elements of 8 bits or more, and may expand to {} GiB in all",
            kMostSparseBytes >> 30),
        "save the model with dense weights");
  }
  std::vector<std::byte> dense(size);
  if (!values.bytes.view.empty()) scatter(values, convert(tensor.indices()), tensor.dims(), dense);
  data.bytes = Bytes::holding(std::move(dense));
  return data;
}

TensorData TensorReader::convert(const AttributeProto& value) {
  switch (type_of(value)) {
    case AttributeProto::TENSOR:
      return convert(value.t());
    case AttributeProto::SPARSE_TENSOR:
      return convert(value.sparse_tensor());
    case AttributeProto::FLOAT:
      return {ElementType::kF32, {}, Bytes::holding(std::vector{value.f()})};
    case AttributeProto::FLOATS:
      return {ElementType::kF32, {value.floats_size()}, packed(value.floats(), 32)};
    case AttributeProto::INT:
      return {ElementType::kI64, {}, Bytes::holding(std::vector{value.i()})};
    case AttributeProto::INTS:
      return {ElementType::kI64, {value.ints_size()}, packed(value.ints(), 64)};
    case AttributeProto::STRING:
      return {ElementType::kString};
    case AttributeProto::STRINGS:
      return {ElementType::kString, {value.strings_size()}};
    default:
      throw invalid_model("its value is not a tensor, a number or a string");
  }
}

AttributeProto::AttributeType type_of(const AttributeProto& attribute) {
  if (attribute.type() != AttributeProto::UNDEFINED) return attribute.type();
  if (attribute.has_f()) return AttributeProto::FLOAT;
  if (attribute.has_i()) return AttributeProto::INT;
  if (attribute.has_s()) return AttributeProto::STRING;
  if (attribute.has_t()) return AttributeProto::TENSOR;
  if (attribute.has_g()) return AttributeProto::GRAPH;
  if (attribute.floats_size() > 0) return AttributeProto::FLOATS;
  return attribute.strings_size() > 0 ? AttributeProto::STRINGS : AttributeProto::INTS;
}

}  // namespace om2
