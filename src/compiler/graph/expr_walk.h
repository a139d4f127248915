#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/expr.h"

namespace om2 {

/// Calls `visit` once for each distinct part of `expr`, operands first. `expr` may be null.
void for_each_part(const Expr& expr, const std::function<void(const Expr&)>& visit);

/// Rebuilds `expr` from its leaves up. `rule` sees each part with its operands already rewritten,
/// and returns it or its replacement.
Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rule);

/// `expr` with index number i replaced by index[i].
Expr substitute(const Expr& expr, const Index& index);
Expr replace_part(const Expr& expr, const Expr& old_part, const Expr& new_part);

std::vector<Expr> loads_in(const Expr& expr);
/// The index of a load, unless it depends on data.
std::optional<Index> index_of(const Expr& load);

/// Roughly the instructions that it takes to evaluate.
int64_t cost_of(const Expr& expr);

std::string to_string(const Expr& expr);

}  // namespace om2
