/* An operator in plain C: y = VALUE everywhere, in the shape of x. Tests define the macros. */
#include <om2/custom_op.h>

#ifndef VALUE
#define VALUE 7
#endif
#ifndef STATUS
#define STATUS 0
#endif
#ifndef DOMAIN
#define DOMAIN "test"
#endif
#ifndef TYPE
#define TYPE "Fill"
#endif

static int infer(om2_op_infer* step) {
  const om2_tensor_type y = {OM2_FLOAT32, step->inputs[0].rank, step->inputs[0].shape};
  step->set_output(step, 0, &y);
  return 0;
}

static int execute(om2_op_call* call) {
  const om2_value* x = &call->inputs[0];
  float* y = call->output(call, 0, OM2_FLOAT32, x->rank, x->shape);
  if (y == NULL) return 1;
  for (size_t i = 0; i < x->bytes / sizeof(float); ++i) y[i] = VALUE;
  return STATUS;
}

#ifdef NEWER
#undef OM2_OP_INTERFACE_VERSION
#define OM2_OP_INTERFACE_VERSION 99
#endif

OM2_EXPORT_OPERATORS({sizeof(om2_operator), DOMAIN, TYPE, 1, infer, execute, NULL, NULL, NULL})
