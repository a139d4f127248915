#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "compiler/graph/builder.h"
#include "compiler/import/onnx_model.h"

namespace om2 {

class Lowering;
struct Datum;

/// One ONNX node while it is turned into primitives. Errors thrown meanwhile, from here or from the
/// builder, get the node's name and type put before them.
class OpContext {
 public:
  OpContext(Lowering& lowering, const OnnxNode& node) : lowering_(lowering), node_(node) {}

  Builder& builder() const;
  Lowering& lowering() const { return lowering_; }
  const OnnxNode& node() const { return node_; }
  int64_t opset() const { return node_.opset; }

  size_t input_count() const { return node_.inputs.size(); }
  bool has_input(size_t position) const;
  Value* input(size_t position) const;
  /// Null when it is left out.
  Value* optional_input(size_t position) const;
  std::vector<Value*> inputs() const;
  /// An input that may be a sequence or an optional.
  const Datum& datum(size_t position) const;

  size_t output_count() const { return node_.outputs.size(); }
  bool wants_output(size_t position) const;
  /// Does nothing for an output that the node leaves out.
  void set_output(size_t position, Value* value) const;
  void set_output(Value* value) const { set_output(0, value); }
  void set_output(size_t position, const Datum& datum) const;
  void set_outputs(const std::vector<Datum>& data) const;

  /// The elements of an integer input, symbolic or read at run time. How many there are must be
  /// known, or the model needs specialising on the shape of an input.
  std::vector<Dim> dims(size_t position) const;
  /// The elements of an input that decides a rank or an axis. They must be known, or the model
  /// needs specialising on the values of inputs.
  std::vector<int64_t> integers(size_t position) const;
  std::vector<double> numbers(size_t position) const;
  /// The same, but empty-handed when they are not known.
  std::optional<std::vector<double>> known_numbers(size_t position) const;
  /// An extent that must be known, or the model needs specialising on the shapes of inputs.
  int64_t fixed(const Dim& extent, std::string_view what) const;

  /// T is an alternative of OnnxAttribute. Null when absent; another type is an error.
  template <class T>
  const T* find(std::string_view name) const {
    const OnnxAttribute* attribute = find_attribute(name);
    if (attribute == nullptr) return nullptr;
    if (const T* value = std::get_if<T>(attribute)) return value;
    fail_attribute(name, "has the wrong type");
  }
  template <class T>
  const T& required(std::string_view name) const {
    if (const T* value = find<T>(name)) return *value;
    fail_attribute(name, "is missing");
  }
  bool has(std::string_view name) const { return find_attribute(name) != nullptr; }
  int64_t integer(std::string_view name, int64_t otherwise) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  float number(std::string_view name, float otherwise) const;
  std::string text(std::string_view name, std::string_view otherwise) const;
  std::vector<int64_t> integers(std::string_view name, std::vector<int64_t> otherwise) const;
  ElementType element_type(std::string_view name, ElementType otherwise) const;
  const OnnxGraph& subgraph(std::string_view name) const;

  /// An axis of a tensor of `rank`, counted from the end if negative.
  size_t axis(int64_t axis, size_t rank) const;
  /// Several, which must be distinct.
  std::vector<size_t> axes(const std::vector<int64_t>& axes, size_t rank) const;

  /// The node breaks the ONNX specification.
  [[noreturn]] static void invalid(const std::string& cause,
                                   const std::string& remedy = "export the model again");
  /// The node is valid, but om2 cannot do this.
  [[noreturn]] static void unsupported(const std::string& cause, const std::string& remedy);
  void require_rank(const Value* value, size_t least, size_t most) const;
  void require_float(const Value* value) const;

 private:
  const OnnxAttribute* find_attribute(std::string_view name) const;
  [[noreturn]] static void fail_attribute(std::string_view name, std::string_view problem);

  Lowering& lowering_;
  const OnnxNode& node_;
};

/// A row of the operator table. A node with other attributes or more inputs than it lists is
/// refused: schemas grow, and ignoring an addition would give a wrong answer.
struct OpDef {
  std::string_view type;
  void (*lower)(OpContext& op);
  size_t most_inputs;
  std::string_view attributes = {};  // Separated by spaces; those of all its versions.
  std::string_view domain = {};
};

constexpr size_t kAnyNumber = SIZE_MAX;
constexpr std::string_view kMicrosoftDomain = "com.microsoft";
constexpr int64_t kNewestOpset = 29;

}  // namespace om2
