#include "compiler/ops/control.h"

#include <array>

#include "base/error.h"
#include "compiler/lower/tensor.h"

namespace om2 {
namespace {

/// Tells the symbols that are made from now on, which mean nothing outside the block that binds
/// them.
class LocalSymbols {
 public:
  explicit LocalSymbols(Builder& b) : first_(b.late_symbol({}).atom()->id) {}

  bool occur_in(const Dim& dim) const {
    bool found = false;
    DimSubstitution(kUsesLateSymbol, [&](const Atom& symbol) {
      found = found || symbol.id >= first_;
      return std::nullopt;
    })(dim);
    return found;
  }

  Form forget_in(Form form) const {
    if (!form.extents) return form;
    for (std::optional<Dim>& extent : *form.extents) {
      if (extent && occur_in(*extent)) extent.reset();
    }
    return form;
  }

 private:
  int first_;
};

std::optional<std::vector<Form>> common_forms(const std::vector<Form>& forms,
                                              const std::vector<Datum>& data,
                                              const LocalSymbols& locals) {
  std::vector<Form> result;
  for (size_t position = 0; position < forms.size(); ++position) {
    const std::optional<Form> form = common_form(forms[position], form_of(data.at(position)));
    if (!form) return std::nullopt;
    result.push_back(locals.forget_in(*form));
  }
  return result;
}

std::vector<Form> forms_of(const std::vector<Datum>& data) {
  std::vector<Form> forms;
  forms.reserve(data.size());
  for (const Datum& datum : data) forms.push_back(form_of(datum));
  return forms;
}

std::vector<Value*> all_to_tensors(Builder& b, const std::vector<Datum>& data,
                                   const std::vector<Form>& forms) {
  std::vector<Value*> all;
  for (size_t position = 0; position < data.size(); ++position) {
    for (Value* tensor : to_tensors(b, data[position], forms[position])) all.push_back(tensor);
  }
  return all;
}

std::vector<Datum> all_from_tensors(Builder& b, std::span<Value* const> tensors,
                                    const std::vector<Form>& forms) {
  std::vector<Datum> data;
  data.reserve(forms.size());
  for (const Form& form : forms) data.push_back(from_tensors(b, tensors, form));
  return data;
}

struct Side {
  Block block;
  std::vector<Datum> results;
  std::optional<Error> failure;
};

Side build_side(Builder& b, const std::function<std::vector<Datum>()>& build) {
  Side side;
  try {
    side.block = b.block([&] {
      side.results = build();
      return std::vector<Value*>();
    });
  } catch (const Error& error) {
    if (error.fault() != Fault::kModel) throw;
    side.failure = error;
  }
  return side;
}

/// The stack with the extents that are the same before the loop as in it, whether or not it runs.
Value* with_known_extents(Builder& b, Value* stack, const Shape& each, const Dim& passes,
                          const LocalSymbols& locals) {
  Shape shape = {passes};
  for (size_t axis = 0; axis < each.size(); ++axis) {
    shape.push_back(locals.occur_in(each[axis]) ? stack->shape[axis + 1] : each[axis]);
  }
  return b.map(shape, [&](const Index& at) { return load(stack, at); });
}

void require_extents_in_bounds(Builder& b, const std::vector<Value*>& carried,
                               const std::vector<Value*>& parameters) {
  for (size_t position = 0; position < parameters.size(); ++position) {
    for (size_t axis = 0; axis < parameters[position]->rank(); ++axis) {
      const Dim& extent = carried[position]->shape[axis];
      b.require(less_equal(extent, parameters[position]->shape[axis].bounds().max),
                message("a loop carries an axis of ", extent, " elements, which is too long"),
                "keep it under 2^31");
    }
  }
}

}  // namespace

std::optional<std::vector<Datum>> choose(Builder& b, const Dim& condition,
                                         const std::function<std::vector<Datum>(bool)>& side) {
  if (condition.is_constant()) return side(condition != 0);
  const LocalSymbols locals(b);
  Side yes = build_side(b, [&] { return side(true); });
  Side no = build_side(b, [&] { return side(false); });
  if (const std::optional<Error>& failure = yes.failure ? yes.failure : no.failure) {
    const Dim allowed = !yes.failure ? condition : !no.failure ? negate(condition) : 0;
    b.require(allowed, message(failure->cause()), failure->remedy());
    Side& valid = yes.failure ? no : yes;
    b.splice(valid.block);
    return valid.results;
  }
  const std::optional<std::vector<Form>> forms =
      common_forms(forms_of(yes.results), no.results, locals);
  if (!forms) return std::nullopt;
  const auto finish = [&](const Side& built) {
    return b.block([&] {
      b.splice(built.block);
      return all_to_tensors(b, built.results, *forms);
    });
  };
  Block then_block = finish(yes);
  return all_from_tensors(b, b.add_if(condition, std::move(then_block), finish(no)), *forms);
}

LoopResults repeat(Builder& b, const Dim& limit, const Dim& enter,
                   const std::vector<Datum>& initial, const LoopBody& body) {
  if (limit == 1 && enter == 1) {
    LoopResults once = body(0, initial);
    for (Value*& stacked : once.stacked) stacked = reshape(b, stacked, join({1}, stacked->shape));
    return once;
  }
  const LocalSymbols locals(b);
  for (std::vector<Form> forms = forms_of(initial);;) {
    Loop loop{.iteration = b.late_symbol({0, std::max<int64_t>(limit.bounds().max, 1)}),
              .limit = limit,
              .enter = enter};
    const auto open = [&] {
      return loop.bound_symbols.emplace_back(b.late_symbol({0, kMaxOpenExtent}));
    };
    std::vector<Value*> parameters;
    for (const Form& form : forms) {
      for (Value* tensor : new_tensors(b.graph(), form, open)) parameters.push_back(tensor);
    }
    LoopResults pass;
    const Block attempt = b.block([&] {
      pass = body(loop.iteration, all_from_tensors(b, parameters, forms));
      return std::vector<Value*>();
    });
    const std::optional<std::vector<Form>> wider = common_forms(forms, pass.carried, locals);
    if (!wider) {
      throw Error(Fault::kUnsupported, "a value that the loop carries changes its rank",
                  "give it the same rank before and in the loop");
    }
    if (*wider != forms) {
      forms = *wider;
      continue;
    }

    Block block = b.block([&] {
      b.splice(attempt);
      std::vector<Value*> results = all_to_tensors(b, pass.carried, forms);
      require_extents_in_bounds(b, results, parameters);
      results.insert(results.end(), pass.stacked.begin(), pass.stacked.end());
      return results;
    });
    block.parameters = parameters;
    loop.repeat = pass.go_on;
    const Dim passes = pass.go_on == 1 ? select(enter, max(limit, 0), 0) : loop.iteration;
    const std::vector<Value*> inputs = all_to_tensors(b, initial, forms);
    require_extents_in_bounds(b, inputs, parameters);
    const std::vector<Value*> outputs = b.add_loop(loop, inputs, std::move(block));
    LoopResults whole{all_from_tensors(b, outputs, forms)};
    for (size_t position = 0; position < pass.stacked.size(); ++position) {
      whole.stacked.push_back(with_known_extents(b, outputs[parameters.size() + position],
                                                 pass.stacked[position]->shape, passes, locals));
    }
    return whole;
  }
}

Value* element_along(Builder& b, Value* x, size_t axis, const Dim& position) {
  return b.map(join(part(x->shape, 0, axis), part(x->shape, axis + 1)), [&](const Index& at) {
    return load(x, join(join(part(at, 0, axis), {position}), part(at, axis)));
  });
}

}  // namespace om2
