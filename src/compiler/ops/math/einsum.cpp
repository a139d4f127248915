// Einsum, as a chain of matrix products.
#include <algorithm>
#include <map>

#include "compiler/lower/operator.h"
#include "compiler/lower/tensor.h"
#include "compiler/ops/operands.h"

namespace om2 {
namespace {

/// A character for each axis. Those of an ellipsis are 0, 1, ... from its last axis backwards.
using Labels = std::string;

constexpr std::string_view kEllipsis = "...";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool contains(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

/// Each of `labels` that passes the test, once.
Labels those(const Labels& labels, const std::function<bool(char)>& test) {
  Labels passed;
  for (const char label : labels) {
    if (test(label) && !contains(passed, label)) passed += label;
  }
  return passed;
}

[[noreturn]] void refuse_equation(const std::string& problem) {
  OpContext::invalid("its equation " + problem);
}

Labels ellipsis_labels(size_t count) {
  Labels labels;
  while (count-- > 0) labels += static_cast<char>(count);
  return labels;
}

Labels parse_term(std::string term, size_t ellipsis_rank) {
  const size_t ellipsis = term.find(kEllipsis);
  if (ellipsis != std::string::npos) term.erase(ellipsis, kEllipsis.size());
  if (!std::ranges::all_of(term, is_letter)) refuse_equation("has a term that is not letters");
  if (ellipsis != std::string::npos) term.insert(ellipsis, ellipsis_labels(ellipsis_rank));
  return term;
}

struct Factor {
  Value* value;
  Labels labels;
};

struct Equation {
  std::vector<Factor> factors;
  Labels output;
};

Equation parse_equation(const OpContext& op) {
  std::string text = op.required<std::string>("equation");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string terms = text.substr(0, arrow) + ',';
  if (static_cast<size_t>(std::ranges::count(terms, ',')) != op.input_count()) {
    refuse_equation("has not one term for each input");
  }

  Equation equation;
  Labels all;
  size_t broadcast_rank = 0;
  size_t begin = 0;
  for (Value* input : op.inputs()) {
    const std::string term = terms.substr(begin, terms.find(',', begin) - begin);
    begin += term.size() + 1;
    const size_t unnamed = input->rank() - std::min(parse_term(term, 0).size(), input->rank());
    const Labels labels = parse_term(term, unnamed);
    if (labels.size() != input->rank()) refuse_equation("does not fit the rank of an input");
    broadcast_rank = std::max(broadcast_rank, unnamed);
    equation.factors.push_back({input, labels});
    all += labels;
  }

  if (arrow == std::string::npos) {
    Labels single =
        those(all, [&](char c) { return is_letter(c) && std::ranges::count(all, c) == 1; });
    std::ranges::sort(single);
    equation.output = ellipsis_labels(broadcast_rank) + single;
  } else {
    equation.output = parse_term(text.substr(arrow + 2), broadcast_rank);
  }
  if (those(equation.output, [&](char c) { return contains(all, c); }) != equation.output) {
    refuse_equation("gives the output a letter twice, or one that no input has");
  }
  return equation;
}

class Contraction {
 public:
  Contraction(Builder& b, const std::vector<Factor>& factors) : b_(b) {
    for (const auto& [value, labels] : factors) {
      for (size_t axis = 0; axis < labels.size(); ++axis) {
        Dim& extent = extents_.try_emplace(labels[axis], 1).first->second;
        extent = broadcast_shapes(b, {extent}, {value->shape[axis]}).front();
      }
    }
  }

  /// Broadcast, and ready for arithmetic.
  Factor prepare(const Factor& x) const {
    return {broadcast_to(b_, widen(b_, x.value), shape_of(x.labels)), x.labels};
  }

  /// With the axes `kept`, in that order: takes diagonals, and sums over the other axes.
  Value* arrange(const Factor& x, const Labels& kept) const {
    const Labels summed = those(x.labels, [&](char c) { return !contains(kept, c); });
    return b_.reduce(Op::kAdd, shape_of(kept), shape_of(summed),
                     [&](const Index& at, const Index& over) {
                       const Index counters = join(at, over);
                       Index index;
                       for (const char label : x.labels)
                         index.push_back(counters[(kept + summed).find(label)]);
                       return load(x.value, index);
                     });
  }

  /// The product, summed over all axes that are not `needed`.
  Factor multiply(const Factor& x, const Factor& y, const Labels& needed) const {
    const auto of_x = [&](bool is_shared, bool is_needed) {
      return those(x.labels, [&](char c) {
        return contains(y.labels, c) == is_shared && contains(needed, c) == is_needed;
      });
    };
    const Labels batch = of_x(true, true);
    const Labels rows = of_x(false, true);
    const Labels depth = of_x(true, false);
    const Labels columns =
        those(y.labels, [&](char c) { return !contains(x.labels, c) && contains(needed, c); });
    Value* left = matrices(x, batch, rows, depth);
    Value* right = matrices(y, batch, depth, columns);
    Value* total = depth.empty() ? elementwise(b_, Op::kMul, left, right) : matmul(b_, left, right);
    const Labels labels = batch + rows + columns;
    return {reshape(b_, total, shape_of(labels)), labels};
  }

 private:
  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(extents_.at(label));
    return shape;
  }

  Value* matrices(const Factor& x, const Labels& batch, const Labels& rows,
                  const Labels& columns) const {
    return reshape(b_, arrange(x, batch + rows + columns),
                   join(shape_of(batch), {product(shape_of(rows)), product(shape_of(columns))}));
  }

  Builder& b_;
  std::map<char, Dim> extents_;
};

void lower_einsum(OpContext& op) {
  const auto [factors, output] = parse_equation(op);
  const Contraction contraction(op.builder(), factors);
  Factor total = contraction.prepare(factors.front());
  for (size_t next = 1; next < factors.size(); ++next) {
    Labels needed = output;
    for (size_t later = next + 1; later < factors.size(); ++later) needed += factors[later].labels;
    total = contraction.multiply(total, contraction.prepare(factors[next]), needed);
  }
  op.set_output(cast(op.builder(), contraction.arrange(total, output), op.input(0)->type));
}

constexpr OpDef kOperators[] = {{"Einsum", lower_einsum, kAnyNumber, "equation"}};

}  // namespace

std::span<const OpDef> einsum_operators() { return kOperators; }

}  // namespace om2
