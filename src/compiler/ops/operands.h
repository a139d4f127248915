// What many operators ask of their inputs and attributes.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/lower/operator.h"

namespace om2 {

void require_integer(const Value* value);
void require_same_type(const Value* first, const Value* second);
/// Fails the run unless the shapes are equal; `what` names the two.
void require_same_shape(Builder& b, const Shape& first, const Shape& second, std::string_view what);

/// A string attribute, which must be one of `allowed`.
std::string choice(const OpContext& op, std::string_view name, std::string_view otherwise,
                   std::initializer_list<std::string_view> allowed);

/// A list that older opsets give as an attribute and newer ones as an input. Empty when absent.
std::vector<int64_t> attribute_or_integers(const OpContext& op, std::string_view name,
                                           size_t input);
std::vector<Dim> attribute_or_dims(const OpContext& op, std::string_view name, size_t input);

/// The element of an integer tensor that holds exactly one.
Dim only_dim(Builder& b, Value* x);
Dim only_dim(const OpContext& op, size_t input);
int64_t only_integer(const OpContext& op, size_t input);

/// The same dims, none of which may be negative.
Shape as_extents(Builder& b, const std::vector<Dim>& dims);

/// Sets the output of Softmax or its kin from `function`, which works along one axis. Before opset
/// 13 that is all axes from `axis` on, taken as one.
void along_softmax_axis(const OpContext& op, const std::function<Value*(Value*, size_t)>& function);

/// Builder::assume, for a condition that may as well be false for all usual shapes.
bool assume_if_usual(Builder& b, const Dim& condition);

/// 0, 1, ... up to `count`.
std::vector<size_t> first_axes(size_t count);

/// The same list, but with `item` at `axis`.
template <class T>
std::vector<T> with(std::vector<T> list, size_t axis, const std::type_identity_t<T>& item) {
  list.at(axis) = item;
  return list;
}

/// An index as load_at takes it.
inline std::vector<Expr> as_exprs(const Index& index) { return {index.begin(), index.end()}; }

}  // namespace om2
