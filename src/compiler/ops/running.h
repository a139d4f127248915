#pragma once

#include <string>

#include "compiler/graph/builder.h"

namespace om2 {

/// A total that is carried along an axis.
struct Running {
  std::string function;  // In kernels/library/running.h.
  size_t axis;
  bool exclusive = false;
  bool reverse = false;
};

inline Value* running_total(Builder& b, Value* x, const Running& how) {
  Value* y = b.graph().new_value(x->type, x->shape);
  b.call({.header = "library/running.h",
          .function = how.function,
          .types = {x->type},
          .scalars = {product(part(x->shape, 0, how.axis)), x->shape[how.axis],
                      product(part(x->shape, how.axis + 1)), how.exclusive, how.reverse}},
         {x}, {y});
  return y;
}

}  // namespace om2
