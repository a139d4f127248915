// The operators on sequences and optionals.
#include "compiler/lower/lowering.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/control.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/sequence.h"

namespace om2 {
namespace {

const Datum& sequence_input(const OpContext& op) {
  const Datum& datum = op.datum(0);
  if (!datum.is_sequence() || datum.present) OpContext::invalid("its input 0 is not a sequence");
  return datum;
}

void lower_empty(OpContext& op) {
  op.set_output(0, {TensorList{op.element_type("dtype", ElementType::kF32), {}}});
}

void lower_construct(OpContext& op) {
  const TensorList list{op.input(0)->type, op.inputs()};
  for (const Value* element : list.elements) {
    if (element->type != list.type) OpContext::invalid("its inputs differ in element type");
  }
  op.set_output(0, {list});
}

void lower_length(OpContext& op) {
  op.set_output(scalar(op.builder(), length_of(sequence_input(op))));
}

void lower_at(OpContext& op) {
  op.set_output(sequence_at(op.builder(), sequence_input(op), only_dim(op, 1)));
}

void lower_insert(OpContext& op) {
  const Datum& sequence = sequence_input(op);
  const Dim position = op.has_input(2) ? only_dim(op, 2) : length_of(sequence);
  op.set_output(0, sequence_insert(op.builder(), sequence, position, op.input(1)));
}

void lower_erase(OpContext& op) {
  const Dim position = op.has_input(1) ? only_dim(op, 1) : -1;
  op.set_output(0, sequence_erase(op.builder(), sequence_input(op), position));
}

void lower_concat(OpContext& op) {
  const std::optional<SharedExtents> extents = form_of(sequence_input(op)).extents;
  if (!extents) OpContext::invalid("the sequence is empty", "put a tensor in it first");
  const bool new_axis = op.flag("new_axis");
  const size_t axis = op.axis(op.required<int64_t>("axis"), extents->size() + (new_axis ? 1 : 0));
  op.set_output(sequence_concat(op.builder(), sequence_input(op), axis, new_axis));
}

TensorList split_by_sizes(const OpContext& op, Value* x, size_t axis) {
  Builder& b = op.builder();
  const std::string remedy = "give sizes that add up to the axis";
  std::vector<Dim> sizes = op.dims(1);
  Dim total;
  for (Dim& size : sizes) {
    const Message cause = message("cannot cut a piece of ", size, " from ", x->shape[axis]);
    b.require(less_equal(size, x->shape[axis]), cause, remedy);
    size = b.extent(size, cause, remedy);
    total = total + size;
  }
  b.require(equal(total, x->shape[axis]),
            message("the pieces add up to ", total, ", not to ", x->shape[axis]), remedy);
  TensorList list{x->type, {}};
  Dim start;
  for (const Dim& size : sizes) {
    list.elements.push_back(slice(b, x, axis, start, size));
    start = start + size;
  }
  return list;
}

void lower_split(OpContext& op) {
  Builder& b = op.builder();
  Value* x = op.input(0);
  const size_t axis = op.axis(op.integer("axis", 0), x->rank());
  if (!op.has_input(1)) {
    op.set_output(0, sequence_split(b, x, axis, 1, op.flag("keepdims", true)));
  } else if (op.input(1)->rank() == 0) {
    const Dim size = op.dims(1)[0];
    b.require(less(0, size), message("cannot cut pieces of ", size), "give a positive size");
    op.set_output(0, sequence_split(b, x, axis, max(min(size, x->shape[axis]), 1), true));
  } else {
    op.set_output(0, {split_by_sizes(op, x, axis)});
  }
}

void lower_map(OpContext& op) {
  Builder& b = op.builder();
  const OnnxGraph& body = op.subgraph("body");
  const Dim length = length_of(sequence_input(op));
  std::vector<Datum> inputs;
  for (size_t position = 0; position < op.input_count(); ++position) {
    const Datum& input = inputs.emplace_back(op.datum(position));
    if (!input.is_sequence()) continue;
    b.require(equal(length_of(input), length),
              message("sequences of ", length, " and ", length_of(input), " tensors are paired"),
              "make them equally long");
  }
  std::vector<Datum> outputs;
  outputs.reserve(body.outputs.size());
  for (const OnnxGraph::Port& output : body.outputs) {
    outputs.push_back({TensorList{output.type.element.value_or(ElementType::kF32), {}}});
  }
  const auto append = [&](const Dim& pass, std::vector<Datum> sequences) {
    std::vector<Datum> elements = inputs;
    for (Datum& element : elements) {
      if (element.is_sequence()) element = {sequence_at(b, element, pass)};
    }
    const std::vector<Value*> results = tensors_in(op.lowering().lower(body, elements));
    for (size_t i = 0; i < results.size(); ++i) {
      sequences[i] = sequence_insert(b, sequences[i], length_of(sequences[i]), results[i]);
    }
    return LoopResults{sequences};
  };
  op.set_outputs(length == 0 ? outputs : repeat(b, length, 1, outputs, append).carried);
}

void lower_optional(OpContext& op) {
  if (op.has_input(0)) {
    op.set_output(0, {op.datum(0).content, op.datum(0).present.value_or(1)});
    return;
  }
  const auto& type = op.required<OnnxType>("type");
  const ElementType element = type.element.value_or(ElementType::kF32);
  Datum absent{TensorList{element, {}}, 0};
  if (type.kind == ValueKind::kTensor) absent.content = scalar(op.builder(), literal(element, 0));
  op.set_output(0, absent);
}

void lower_has_element(OpContext& op) {
  op.set_output(scalar(op.builder(), truth(op.has_input(0) ? op.datum(0).present.value_or(1) : 0)));
}

void lower_get_element(OpContext& op) {
  op.builder().require(op.datum(0).present.value_or(1), message("the optional value is absent"),
                       "give the value, or test for it with OptionalHasElement");
  op.set_output(0, {op.datum(0).content});
}

constexpr OpDef kOperators[] = {
    {"SequenceEmpty", lower_empty, 0, "dtype"},
    {"SequenceConstruct", lower_construct, kAnyNumber},
    {"SequenceLength", lower_length, 1},
    {"SequenceAt", lower_at, 2},
    {"SequenceInsert", lower_insert, 3},
    {"SequenceErase", lower_erase, 2},
    {"ConcatFromSequence", lower_concat, 1, "axis new_axis"},
    {"SplitToSequence", lower_split, 2, "axis keepdims"},
    {"SequenceMap", lower_map, kAnyNumber, "body"},
    {"Optional", lower_optional, 1, "type"},
    {"OptionalHasElement", lower_has_element, 1},
    {"OptionalGetElement", lower_get_element, 1},
};

}  // namespace

std::span<const OpDef> sequences_operators() { return kOperators; }

}  // namespace om2
