// Primitives know only tensors. Sequences and optionals exist while ONNX nodes are lowered, and are
// taken apart where they cross the edge of a branch, a loop or the model.
#pragma once

#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "archive/value_info.h"
#include "compiler/graph/builder.h"

namespace om2 {

/// For each axis, the extent that all of some tensors are known to have.
using SharedExtents = std::vector<std::optional<Dim>>;

/// A sequence whose length is known at compile time. It costs nothing at run time.
struct TensorList {
  ElementType type;
  std::vector<Value*> elements;
};

/// Any other sequence. Its elements have one rank.
struct PackedSequence {
  Value* data;    // The elements end to end.
  Value* shapes;  // int64 [length, rank].
  SharedExtents extents;
};

/// What an ONNX value has become.
struct Datum {
  std::variant<Value*, TensorList, PackedSequence> content;
  std::optional<Dim> present = {};  // Of an optional. While it is 0, the content means nothing.

  bool is_sequence() const { return !std::holds_alternative<Value*>(content); }
  /// Null unless this is a plain tensor.
  Value* tensor() const { return is_sequence() || present ? nullptr : std::get<Value*>(content); }
};

std::vector<Datum> as_data(const std::vector<Value*>& tensors);
/// Throws Fault::kModel unless all are plain tensors.
std::vector<Value*> tensors_in(std::span<const Datum> data);

/// What is known of a datum at compile time, whichever way the run goes.
struct Form {
  ValueKind kind;
  bool optional;
  ElementType type;
  std::optional<SharedExtents> extents;  // Absent when it never holds a tensor.

  bool operator==(const Form&) const = default;
};

/// Refuses a sequence of mixed ranks.
Form form_of(const Datum& datum);
/// A form that fits both, unless they differ in rank. Throws Fault::kModel if their types differ.
std::optional<Form> common_form(const Form& a, const Form& b);
/// The same for two parts of one sequence, in which different ranks are refused.
Form sequence_form(const Form& a, const Form& b);

/// The datum in a form that fits it, as the tensors that ValueInfo describes. Only the flag of an
/// optional is left where the form has no extents.
std::vector<Value*> to_tensors(Builder& b, const Datum& datum, const Form& form);
/// The reverse. Takes what it uses off the front of `tensors`.
Datum from_tensors(Builder& b, std::span<Value* const>& tensors, const Form& form);
/// Parameters of a block that stand for such tensors. `open` gives each extent that is not known.
std::vector<Value*> new_tensors(Graph& graph, const Form& form, const std::function<Dim()>& open);

/// `sequence` must fit `form`, which has extents.
PackedSequence pack(Builder& b, const Datum& sequence, const Form& form);

}  // namespace om2
