#include "compiler/passes/gpu/narrower.h"

#include <algorithm>

#include "compiler/graph/expr_walk.h"
#include "kernels/elements.h"

namespace om2 {
namespace {

constexpr int kMostDepth = 64;  // Of views and Concats. Past it, a value is copied.

bool is_made_by_view(const Value* value) {
  return value->producer != nullptr && is_view(*value->producer);
}

const Value* root_of(const Value* value) {
  while (is_made_by_view(value)) value = value->producer->body->value;
  return value;
}

bool repeats_elements(const Node& view) {
  return sample(product(view.output()->shape)) > sample(product(view.body->value->shape));
}

/// What gives the elements that a node stores; null if no one expression does.
Expr* stored_by(Node& node) {
  return node.epilogue.exists() ? &node.epilogue : node.is<Map>() ? &node.body : nullptr;
}

bool holds_exactly(ElementType type, std::span<const std::byte> floats) {
  const uint64_t lost_bits = type == ElementType::kF16 ? 0x1FFF : 0xFFFF;
  for (int64_t i = 0; i < std::ssize(floats) / 4; ++i) {
    const float x = kernels::F32::read(floats.data(), i);
    if ((kernels::F32::to_bits(x) & lost_bits) != 0) return false;
    const bool is_normal = kernels::abs(x) >= 0x1p-14F && kernels::abs(x) < 0x1p16F;
    if (type == ElementType::kF16 && !is_normal && kernels::F16::from(x) != x) return false;
  }
  return true;
}

}  // namespace

Narrower::Narrower(Graph& graph, Insertions& insertions) : graph_(graph), insertions_(insertions) {
  for_each_block(graph.main, [&](const Block& block) {
    for (const Value* result : block.results) pinned_.insert(root_of(result));
  });
}

bool Narrower::is_exactly(const Value* value, ElementType type, int depth) {
  value = root_of(value);
  if (value->type != ElementType::kF32) return value->type == type;
  const auto [entry, is_new] = exact_.try_emplace({value, type}, false);
  if (!is_new) return entry->second;
  if (value->data) return entry->second = holds_exactly(type, value->data->view);
  if (value->producer == nullptr) return false;
  if (const Expr* stored = stored_by(*value->producer)) {
    return entry->second = stored->op() == Op::kCast && stored->arg(0).type() == type;
  }
  return entry->second = value->producer->is<Concat>() && depth < kMostDepth &&
                         std::ranges::all_of(value->producer->inputs, [&](const Value* part) {
                           return is_exactly(part, type, depth + 1);
                         });
}

bool Narrower::is_free_to_narrow(const Value* value) const {
  value = root_of(value);
  if (value->type != ElementType::kF32) return false;
  if (value->producer == nullptr) return value->data.has_value();
  return !pinned_.contains(value) &&
         (stored_by(*value->producer) != nullptr || value->producer->is<Concat>());
}

Value* Narrower::narrow(Value* value, ElementType type, const Block& block, int depth) {
  if (const auto found = replaced_.find(value); found != replaced_.end()) value = found->second;
  if (value->type == type) return value;
  Value*& twin = twins_[{value, type, &block}];
  if (twin != nullptr) return twin;
  const bool is_free = depth < kMostDepth && is_free_to_narrow(value);
  if (!is_made_by_view(value)) {
    if (is_free && !value->data) return store_narrow(value, type, depth);
  } else if (is_free || (depth < kMostDepth && repeats_elements(*value->producer))) {
    const Expr& view = value->producer->body;
    Value* source = narrow(view->value, type, block, depth + 1);
    return twin = map_after(value, block, load_at(source, view->args));
  }
  return twin = map_after(value, block, cast(load(value, loop_index(value->shape)), type));
}

Value* Narrower::store_narrow(Value* value, ElementType type, int depth) {
  Node& producer = *value->producer;
  if (Expr* stored = stored_by(producer)) {
    *stored = cast(*stored, type);
  } else {
    const Block& block = insertions_.block_of(producer);
    for (Value*& part : producer.inputs) part = narrow(part, type, block, depth + 1);
  }
  Value* twin = graph_.new_value(type, value->shape);
  twin->name = value->name;
  twin->producer = &producer;
  producer.outputs = {twin};
  // For the readers that cannot be redirected.
  insertions_.right_after(producer,
                          graph_.new_node({.primitive = Map{},
                                           .outputs = {value},
                                           .body = widen(load(twin, loop_index(twin->shape))),
                                           .origins = producer.origins}));
  return replaced_[value] = twin;
}

Value* Narrower::map_after(const Value* value, const Block& block, const Expr& body) {
  Node map{
      .primitive = Map{}, .outputs = {graph_.new_value(body.type(), value->shape)}, .body = body};
  if (value->producer != nullptr) map.origins = value->producer->origins;
  Node* added = graph_.new_node(std::move(map));
  insertions_.as_soon_as(value, block, added);
  return added->output();
}

void Narrower::redirect(Node& node) const {
  // A broadcast would no longer be a view, and so be written out.
  if (is_view(node) && repeats_elements(node)) return;
  for (Expr* expr : expressions_of(node)) {
    *expr = rewrite(*expr, [&](const Expr& part) {
      const auto found = part.op() == Op::kLoad ? replaced_.find(part->value) : replaced_.end();
      return found == replaced_.end() ? part : widen(load_at(found->second, part->args));
    });
  }
}

}  // namespace om2
