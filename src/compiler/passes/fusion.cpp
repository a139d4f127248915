#include "compiler/passes/fusion.h"

#include <algorithm>

#include "compiler/graph/expr_walk.h"

namespace om2 {
namespace {

constexpr int64_t kMostCost = 160;
constexpr int64_t kFreeCost = 8;

bool runs_more_often(const Shape& extents, const Shape& than) {
  const Dim count = product(extents);
  const Dim limit = product(than);
  return count != limit && (sample(count, 8) > sample(limit, 8) || sample(count) > sample(limit));
}

}  // namespace

Readers::Readers(Graph& graph) {
  for_each_block(graph.main, [&](Block& block) {
    for (const Value* result : block.results) readers_[result].push_back(nullptr);
    for (Node* node : block.nodes) {
      blocks_[node] = &block;
      add(*node);
    }
  });
}

Node* Readers::only_reader(const Value* value) const {
  const auto found = readers_.find(value);
  if (found == readers_.end() || found->second.size() != 1) return nullptr;
  Node* reader = found->second[0];
  const auto home = blocks_.find(value->producer);
  return reader != nullptr && home != blocks_.end() && home->second == blocks_.at(reader) ? reader
                                                                                          : nullptr;
}

void Readers::add(Node& node) {
  for (const Value* operand : operands_of(node)) {
    if (!operand->data) readers_[operand].push_back(&node);
  }
}

void Readers::remove(const Node& node) {
  for (const Value* operand : operands_of(node)) std::erase(readers_[operand], &node);
}

bool is_free_to_repeat(const Value* value) {
  const Node* producer = value->producer;
  return producer != nullptr && producer->is<Map>() && cost_of(producer->body) <= kFreeCost &&
         (is_view(*producer) || !(producer->body->loads || producer->body->can_fail));
}

std::optional<Expr> single_pass_load(const Node& reader, const Value* value) {
  if (std::ranges::count(reader.inputs, value) != 0 || reader.is<Scatter>()) return std::nullopt;
  std::optional<Expr> found;
  for (const Expr* expr : {&reader.body, &reader.epilogue}) {
    for (const Expr& load : loads_in(*expr)) {
      if (load->value != value) continue;
      const Shape loops = expr == &reader.body ? body_extents(reader) : reader.output()->shape;
      if (found || !index_of(load) || runs_more_often(loops, value->shape)) return std::nullopt;
      found = load;
    }
  }
  return found;
}

bool is_small_enough(const Expr& expr) { return cost_of(expr) <= kMostCost; }

bool inline_into(Node& reader, const Node& map) {
  const std::vector<Expr*> expressions = expressions_of(reader);
  std::vector<Expr> inlined;
  bool changed = false;
  for (const Expr* expr : expressions) {
    Expr& result = inlined.emplace_back(*expr);
    for (const Expr& load : loads_in(*expr)) {
      if (load->value == map.output()) result = replace_part(result, load, look_through(load));
    }
    if (result == *expr) continue;
    if (!is_small_enough(result) && cost_of(result) > cost_of(*expr)) return false;
    changed = true;
  }
  if (!changed) return false;
  for (size_t position = 0; position < inlined.size(); ++position) {
    *expressions[position] = inlined[position];
  }
  merge_origins(reader, map);
  return true;
}

Expr look_through(const Expr& expr) {
  const Node* producer = expr.op() == Op::kLoad ? expr->value->producer : nullptr;
  if (producer == nullptr || !producer->is<Map>()) return expr;
  const std::optional<Index> index = index_of(expr);
  return index ? substitute(producer->body, *index) : expr;
}

}  // namespace om2
