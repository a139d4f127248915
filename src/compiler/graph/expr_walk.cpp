#include "compiler/graph/expr_walk.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/graph/graph.h"

namespace om2 {
namespace {

void visit_parts(const Expr& expr, const std::function<void(const Expr&)>& visit,
                 std::set<Fingerprint>& seen) {
  if (!seen.insert(expr->fingerprint).second) return;
  for (const Expr& arg : expr->args) visit_parts(arg, visit, seen);
  visit(expr);
}

Expr with_args(const Expr& expr, std::vector<Expr> args) {
  switch (expr.op()) {
    case Op::kLoad:
      return load_at(expr->value, std::move(args));
    case Op::kCast:
      return cast(args[0], expr.type());
    case Op::kBitCast:
      return bit_cast(args[0], expr.type());
    case Op::kBranch:
      return branch(args[0], args[1], args[2]);
    case Op::kSelect:
      return select(args[0], args[1], args[2]);
    case Op::kCheck:
      return check(args[0], args[1], expr->failure);
    default:
      return om2::apply(expr.op(), std::move(args));
  }
}

Expr rewrite_part(const Expr& expr, const std::function<Expr(const Expr&)>& rule,
                  std::map<Fingerprint, Expr>& done) {
  if (const auto found = done.find(expr->fingerprint); found != done.end()) return found->second;
  std::vector<Expr> args;
  args.reserve(expr->args.size());
  for (const Expr& arg : expr->args) args.push_back(rewrite_part(arg, rule, done));
  // By address: a rule may move a load to another graph, whose values are numbered afresh.
  const auto untouched = [](const Expr& a, const Expr& b) { return &*a == &*b; };
  if (std::ranges::equal(args, expr->args, untouched)) return done[expr->fingerprint] = rule(expr);
  const Expr rebuilt = with_args(expr, std::move(args));
  // If it folded into one of its operands, or into something new, the rule has had its say.
  const bool folded = rebuilt.op() != expr.op() || rebuilt->args.empty();
  return done[expr->fingerprint] = folded ? rebuilt : rule(rebuilt);
}

void collect_index_atoms(const Dim& dim, std::set<Fingerprint>& atoms) {
  for (const Term& term : dim.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if ((atom->uses & kUsesIndex) == 0 || atom->kind == Atom::Kind::kIndex) continue;
      if (!atoms.insert(atom->fingerprint).second) continue;
      for (const Dim& arg : atom->args) collect_index_atoms(arg, atoms);
    }
  }
}

}  // namespace

void for_each_part(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  std::set<Fingerprint> seen;
  if (expr.exists()) visit_parts(expr, visit, seen);
}

Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rule) {
  std::map<Fingerprint, Expr> done;
  return expr.exists() ? rewrite_part(expr, rule, done) : expr;
}

Expr substitute(const Expr& expr, const Index& index) {
  DimSubstitution substitution(index);
  return rewrite(expr, [&](const Expr& part) {
    if (part.op() != Op::kDim || (part->uses & kUsesIndex) == 0) return part;
    return Expr(ExprNode{.op = Op::kDim, .type = part.type(), .dim = substitution(part->dim)});
  });
}

Expr replace_part(const Expr& expr, const Expr& old_part, const Expr& new_part) {
  std::map<Fingerprint, Expr> done{{old_part->fingerprint, new_part}};
  return expr.exists() ? rewrite_part(expr, std::identity(), done) : expr;
}

std::vector<Expr> loads_in(const Expr& expr) {
  std::vector<Expr> loads;
  for_each_part(expr, [&](const Expr& part) {
    if (part.op() == Op::kLoad) loads.push_back(part);
  });
  return loads;
}

std::optional<Index> index_of(const Expr& load) {
  Index index;
  for (const Expr& coordinate : load->args) {
    if (coordinate.op() != Op::kDim) return std::nullopt;
    index.push_back(coordinate->dim);
  }
  return index;
}

int64_t cost_of(const Expr& expr) {
  constexpr int64_t kCostly = 16;
  int64_t cost = 0;
  std::set<Fingerprint> atoms;
  for_each_part(expr, [&](const Expr& part) {
    if (part.op() == Op::kDim) collect_index_atoms(part->dim, atoms);
    if (part.op() == Op::kLoad || !part->args.empty()) cost += is_costly(part.op()) ? kCostly : 1;
  });
  return cost + std::ssize(atoms);
}

std::string to_string(const Expr& expr) {
  std::map<Fingerprint, int> readers;
  for_each_part(expr, [&](const Expr& part) {
    for (const Expr& arg : part->args) ++readers[arg->fingerprint];
  });
  std::map<Fingerprint, std::string> texts;
  std::string shared;
  int names = 0;
  for_each_part(expr, [&](const Expr& part) {
    std::string args;
    for (const Expr& arg : part->args) args += (args.empty() ? "" : ", ") + texts[arg->fingerprint];
    std::string& text = texts[part->fingerprint];
    if (part.op() == Op::kLiteral) {
      text = fmt::format("{:.9g}", part->number);
    } else if (part.op() == Op::kDim) {
      text = to_string(part->dim);
    } else if (part.op() == Op::kResult) {
      text = "result";
    } else if (part.op() == Op::kLoad) {
      text = fmt::format("%{}[{}]", part->value->id, args);
    } else {
      text = fmt::format("{}({})",
                         part.op() == Op::kCast ? name_of(part.type()) : name_of(part.op()), args);
    }
    if (!part->args.empty() && readers[part->fingerprint] > 1) {
      shared += fmt::format("t{} = {}; ", names, text);
      text = fmt::format("t{}", names++);
    }
  });
  return shared + texts[expr->fingerprint];
}

}  // namespace om2
