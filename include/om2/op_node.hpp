// Part of custom_op.hpp: a node's attributes and state, and typed views of tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "om2/custom_op.h"

namespace om2::op {

/// The om2_type of a C++ type. Specialise it for a type of your own, such as a float16.
template <class T>
constexpr om2_type kTypeOf = [] {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "specialise om2::op::kTypeOf");
  constexpr om2_type kSigned[] = {0, OM2_INT8, OM2_INT16, 0, OM2_INT32, 0, 0, 0, OM2_INT64};
  constexpr om2_type kUnsigned[] = {0, OM2_UINT8, OM2_UINT16, 0, OM2_UINT32, 0, 0, 0, OM2_UINT64};
  if (std::is_same_v<T, bool>) return om2_type{OM2_BOOL};
  if (std::is_floating_point_v<T>) return om2_type{sizeof(T) == 4 ? OM2_FLOAT32 : OM2_FLOAT64};
  return (std::is_signed_v<T> ? kSigned : kUnsigned)[sizeof(T)];
}();

/// The elements of a dense, row-major tensor, with its shape.
template <class T>
struct Tensor : std::span<T> {
  std::span<const int64_t> shape;
};

namespace detail {

inline std::string label_of(size_t input) { return "input " + std::to_string(input); }
inline std::string label_of(std::string_view attribute) {
  return std::string("attribute '").append(attribute) + "'";
}

/// `subject` is an input's number or an attribute's name.
[[noreturn]] void refuse(const auto& subject, const std::string& problem) {
  throw std::invalid_argument(label_of(subject) + " " + problem);
}

inline std::string type_name(om2_type type) {
  constexpr const char* kNames[] = {"float32", "uint8",  "int8",   "uint16", "int16",
                                    "int32",   "int64",  "string", "bool",   "float16",
                                    "float64", "uint32", "uint64"};
  const bool is_named = type >= OM2_FLOAT32 && type <= OM2_UINT64;
  return is_named ? kNames[type - OM2_FLOAT32] : "of type " + std::to_string(type);
}

void require_type(const auto& subject, om2_type type, om2_type wanted) {
  if (type != wanted) refuse(subject, "is " + type_name(type) + ", not " + type_name(wanted));
}

template <class T>
Tensor<const T> tensor_in(const om2_value& value, const auto& subject) {
  require_type(subject, value.type, kTypeOf<T>);
  return {{static_cast<const T*>(value.data), value.bytes / sizeof(T)}, {value.shape, value.rank}};
}

template <class T>
T attribute_in(const om2_value& value, std::type_identity<T> /*as*/) {
  if (value.rank != 0 || value.kind != OM2_TENSOR) refuse(value.name, "is not a single value");
  if constexpr (std::is_arithmetic_v<T>) {
    using Stored = std::conditional_t<std::is_floating_point_v<T>, float, int64_t>;
    require_type(value.name, value.type, kTypeOf<Stored>);
    const Stored stored = *static_cast<const Stored*>(value.data);
    if (std::is_integral_v<T> && static_cast<Stored>(static_cast<T>(stored)) != stored) {
      refuse(value.name, "is out of range");
    }
    return static_cast<T>(stored);
  } else {
    require_type(value.name, value.type, OM2_STRING);
    return T(static_cast<const char*>(value.data), value.bytes);
  }
}

template <class T>
Tensor<const T> attribute_in(const om2_value& value, std::type_identity<Tensor<const T>> /*as*/) {
  return tensor_in<T>(value, value.name);
}

template <class T>
std::vector<T> attribute_in(const om2_value& value, std::type_identity<std::vector<T>> /*as*/) {
  if constexpr (std::is_arithmetic_v<T>) {
    const Tensor<const T> elements = tensor_in<T>(value, value.name);
    return {elements.begin(), elements.end()};
  } else {
    if (value.kind != OM2_SEQUENCE) refuse(value.name, "is not a list of strings");
    std::vector<T> texts;
    for (const om2_value& text : std::span(value.elements, value.length)) {
      texts.push_back(attribute_in(text, std::type_identity<T>()));
    }
    return texts;
  }
}

}  // namespace detail

/// What every step knows of its node. From restore on, what it points to lasts as the model does.
class Node {
 public:
  explicit Node(const om2_op_node& node) : node_(&node) {}

  std::string_view name() const { return node_->name; }
  int64_t opset() const { return node_->opset; }
  size_t input_count() const { return node_->input_count; }
  size_t output_count() const { return node_->output_count; }

  /// Null if the node has no such attribute.
  const om2_value* find_attribute(std::string_view name) const {
    for (const om2_value& value : std::span(node_->attributes, node_->attribute_count)) {
      if (name == value.name) return &value;
    }
    return nullptr;
  }

  /// T is a number, std::string or std::string_view; a std::vector of int64_t, float or strings;
  /// or a Tensor of const elements. Throws if the attribute is missing or of another type.
  template <class T>
  T attribute(std::string_view name) const {
    const om2_value* value = find_attribute(name);
    if (value == nullptr) detail::refuse(name, "is missing");
    return detail::attribute_in(*value, std::type_identity<T>());
  }
  template <class T>
  T attribute(std::string_view name, T otherwise) const {
    return find_attribute(name) != nullptr ? attribute<T>(name) : otherwise;
  }

  /// What prepare saved, from `offset` bytes on, where it lies in the archive.
  template <class T = std::byte>
  std::span<const T> state(size_t offset = 0) const {
    static_assert(std::is_trivially_copyable_v<T>);
    if (offset > node_->state_bytes || offset % alignof(T) != 0) {
      throw std::out_of_range("an offset is past the end of the state, or not aligned");
    }
    return {reinterpret_cast<const T*>(static_cast<const char*>(node_->state) + offset),
            (node_->state_bytes - offset) / sizeof(T)};
  }

 private:
  const om2_op_node* node_;
};

}  // namespace om2::op
