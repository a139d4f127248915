#include <algorithm>

#include "compiler/graph/expr_walk.h"
#include "compiler/graph/library_epilogue.h"
#include "compiler/passes/fixed_values.h"
#include "compiler/passes/gpu/library_convolution.h"
#include "compiler/passes/gpu/narrower.h"
#include "compiler/passes/passes.h"

namespace om2 {
namespace {

constexpr ElementType kF32 = ElementType::kF32;
/// Shorter sums gain nothing from tensor cores, and are often positions or coordinates.
constexpr int64_t kShortestNarrowSum = 8;

bool is_library_product(const Node& node) { return node.is<MatMul>() || node.is<Conv>(); }

class Fitter {
 public:
  Fitter(Graph& graph, Precision precision)
      : graph_(graph),
        precision_(precision),
        fixed_(graph),
        insertions_(graph),
        narrower_(graph, insertions_) {}

  void run() {
    for_each_node(graph_.main, [&](Node& node) {
      if (is_library_product(node) || node.is<Attention>()) narrow_factors(node);
    });
    std::set<const Value*> filters;
    for_each_node(graph_.main, [&](Node& node) {
      if (!is_library_product(node)) return;
      narrower_.redirect(node);
      const bool on_tensor_cores = node.inputs[0]->type != kF32 || precision_ == Precision::kTF32;
      if (node.is<Conv>()) filters.insert(fit_convolution(node, on_tensor_cores, insertions_));
      fit_epilogue(node);
    });
    insertions_.apply();
    for_each_node(graph_.main, [&](Node& node) {
      if (!is_library_product(node)) narrower_.redirect(node);
    });
    remove_dead_nodes(graph_);
    fold_constants_including(graph_, filters);
  }

 private:
  bool may_round_to(ElementType type) const {
    return precision_ == (type == ElementType::kF16 ? Precision::kF16 : Precision::kBF16);
  }

  bool may_narrow(const Value* value, ElementType type) {
    return narrower_.is_free_to_narrow(value) &&
           (may_round_to(type) || narrower_.is_exactly(value, type));
  }

  /// One that a run computes may be a mask, far beyond the type's range.
  bool may_narrow_bias(const Expr& bias, ElementType type) {
    if (!bias.exists()) return true;
    if (bias.op() == Op::kAdd) {
      return may_narrow_bias(bias.arg(0), type) && may_narrow_bias(bias.arg(1), type);
    }
    if (bias.op() == Op::kCast && bias.arg(0).type() == type) return true;
    if (bias.op() != Op::kLoad) return may_round_to(type) && fixed_.covers(bias);
    const bool is_weight = fixed_.contains(bias->value) || bias->value->is_weight_variable;
    return (is_weight && may_round_to(type)) || narrower_.is_exactly(bias->value, type);
  }

  Value* narrow_for(const Node& node, Value* value, ElementType type) {
    return narrower_.narrow(value, type, insertions_.block_of(node));
  }

  ElementType factor_type(const Node& node) {
    constexpr ElementType kNarrow[] = {ElementType::kF16, ElementType::kBF16};
    for (const ElementType type : kNarrow) {
      const auto is_exact = [&](const Value* input) { return narrower_.is_exactly(input, type); };
      const auto rounds_anyway = [&](const EpilogueStart& start) {
        return start.is_rounded && !start.residual.exists() && may_narrow_bias(start.bias, type);
      };
      // A convolution rounds its results to the factors' type, and attention its weights.
      if ((node.is<MatMul>() || std::ranges::any_of(epilogue_starts(node, type), rounds_anyway)) &&
          std::ranges::all_of(node.inputs, is_exact)) {
        return type;
      }
    }
    if (node.is<MatMul>() && node.inputs[0]->shape.back().bounds().max < kShortestNarrowSum) {
      return kF32;
    }
    const auto* allowed =
        std::ranges::find_if(kNarrow, [&](auto type) { return may_round_to(type); });
    return allowed != std::end(kNarrow) ? *allowed : kF32;
  }

  void narrow_factors(Node& node) {
    const ElementType type = factor_type(node);
    for (Value*& input : node.inputs) {
      // Attention rounds keys and values as it reads them, so a cache needs no copy.
      const bool stays = node.is<Attention>() && &input != node.inputs.data() &&
                         !narrower_.is_free_to_narrow(input);
      if (!stays) input = narrow_for(node, input, type);
    }
  }

  /// What the library is to store, if it applies `start`.
  ElementType result_type(const Node& node, const EpilogueStart& start) {
    const ElementType type = node.inputs[0]->type;
    if (type == kF32 || start.is_rounded || node.is<Conv>()) return type;
    const bool is_whole = start.part == node.epilogue;
    return (is_whole ? may_narrow(node.output(), type) : may_round_to(type)) ? type : kF32;
  }

  bool suits(const Node& node, const EpilogueStart& start) {
    const ElementType type = result_type(node, start);
    const bool is_unasked = node.is<Conv>() && !start.is_rounded && !may_round_to(type);
    if (type != kF32 && (is_unasked || !may_narrow_bias(start.bias, type))) return false;
    return !start.residual.exists() || start.residual.type() == type ||
           (type != kF32 && may_narrow(start.residual->value, type));
  }

  /// Leaves the product the longest start of its epilogue that a library has; a map does the rest.
  void fit_epilogue(Node& node) {
    std::vector<EpilogueStart> starts = epilogue_starts(node, node.inputs[0]->type);
    while (starts.size() > 1 && !suits(node, starts.back())) starts.pop_back();
    const EpilogueStart& start = starts.back();
    const ElementType type = result_type(node, start);
    const LibraryEpilogue steps = steps_of(start, type, node);

    if (start.part == node.epilogue) {
      if (type != kF32 && may_narrow(node.output(), type)) narrow_for(node, node.output(), type);
      if (node.output()->type == type) {
        node.epilogue = steps.expression(node);
        narrower_.pin(node.output());
        return;
      }
    }
    Node product = node;
    product.outputs = {graph_.new_value(type, node.output()->shape)};
    product.epilogue = steps.expression(product);
    const Expr stored = load(product.output(), loop_index(product.output()->shape));
    insertions_.before(node, graph_.new_node(std::move(product)));
    node = {.primitive = Map{},
            .outputs = node.outputs,
            .body = replace_part(node.epilogue, start.part, cast(stored, start.part.type())),
            .origins = node.origins};
  }

  LibraryEpilogue steps_of(const EpilogueStart& start, ElementType type, const Node& node) {
    LibraryEpilogue steps{.scale = start.scale, .relu = start.relu};
    const Shape& shape = node.output()->shape;
    if (start.bias.exists()) {
      const size_t column = vector_axis(node).value_or(0);
      Index index(shape.size());
      index[column] = loop_index({shape[column]})[0];
      const Expr bias = cast(substitute(start.bias, index), type);
      steps.bias = insertions_.map_before(node, {shape[column]}, bias);
    }
    if (start.residual.exists()) {
      const Expr view =
          load_at(narrow_for(node, start.residual->value, type), start.residual->args);
      steps.residual = insertions_.map_before(node, shape, view);
    }
    return steps;
  }

  Graph& graph_;
  Precision precision_;
  FixedValues fixed_;
  Insertions insertions_;
  Narrower narrower_;
};

}  // namespace

void fit_libraries(Graph& graph, Precision precision) { Fitter(graph, precision).run(); }

}  // namespace om2
