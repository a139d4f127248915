/* Custom operators: the contract between om2 and a library of them, which `om2 compile` stores in
 * the archive. docs/custom-ops.md is the manual, and custom_op.hpp the same for C++.
 *
 * A library links nothing of om2, and must not call the functions of om2.h. Each step of an
 * operator gets a struct of services, valid until it returns, and returns 0 or else fails. Once a
 * service has failed the step fails too, whatever it returns. Structs only grow, at their end. */
#ifndef OM2_CUSTOM_OP_H
#define OM2_CUSTOM_OP_H

#include "om2/om2.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The same in every step. From restore on, it is valid as long as the model. */
typedef struct om2_op_node {
  uint32_t struct_size;
  const char* name;
  int64_t opset; /* The version of the operator's domain that the model imports. */
  size_t input_count, output_count; /* Those that the node leaves out included. */
  /* INT and FLOAT are an int64 and a float32 of rank 0, INTS and FLOATS the same of rank 1. STRING
   * is an OM2_STRING whose `bytes` bytes are followed by a zero, and STRINGS a sequence of them. */
  size_t attribute_count;
  const om2_value* attributes;
  /* From restore on: what prepare saved, read-only and aligned to 64 bytes. */
  const void* state;
  size_t state_bytes;
} om2_op_node;

/* ---- Infer: while compiling, several times for one node. ---- */

/* An integer that may be known only when the model runs. */
typedef struct om2_extent {
  int64_t value; /* Means something only if `open` is 0. */
  uint64_t open; /* Opaque. */
} om2_extent;

enum {
  OM2_EXTENT_ADD = 0,
  OM2_EXTENT_SUBTRACT = 1,
  OM2_EXTENT_MULTIPLY = 2,
  OM2_EXTENT_DIVIDE = 3, /* Rounds down. */
  OM2_EXTENT_MIN = 4,
  OM2_EXTENT_MAX = 5,
  OM2_EXTENT_LESS = 6, /* 1 or 0, like the next. */
  OM2_EXTENT_EQUAL = 7
};

typedef struct om2_tensor_type {
  om2_type type; /* 0 for an input that the node leaves out. */
  size_t rank;
  const om2_extent* shape;
} om2_tensor_type;

typedef struct om2_op_infer om2_op_infer;
struct om2_op_infer {
  uint32_t struct_size;
  const om2_op_node* node;
  int (*fail)(om2_op_infer* self, const char* cause); /* Returns nonzero, in every step. */
  const om2_tensor_type* inputs;
  /* Null unless the input is a weight of the file, or a small tensor that follows from them. */
  const om2_value* (*constant_input)(om2_op_infer* self, size_t input);
  /* The elements of a short integer input, read in each run if need be. Null on failure. */
  const om2_extent* (*input_elements)(om2_op_infer* self, size_t input, size_t* count);
  om2_extent (*combine)(om2_op_infer* self, int32_t operation, om2_extent a, om2_extent b);
  /* An extent from 0 to `bound` that execute decides. For set_output only, as it is. */
  om2_extent (*at_most)(om2_op_infer* self, om2_extent bound);
  /* These fail the compile or, if that cannot tell, each run in which they do not hold. */
  void (*require)(om2_op_infer* self, om2_extent condition, const char* cause);
  om2_extent (*require_equal)(om2_op_infer* self, om2_extent a, om2_extent b, const char* cause);
  /* For each output that the node has. One that it leaves out may be set too. */
  void (*set_output)(om2_op_infer* self, size_t output, const om2_tensor_type* type);
};

/* ---- Prepare: while compiling, once for each node. ---- */

typedef struct om2_op_prepare om2_op_prepare;
struct om2_op_prepare {
  uint32_t struct_size;
  const om2_op_node* node;
  int (*fail)(om2_op_prepare* self, const char* cause);
  const om2_value* inputs; /* Without data. An extent that is not always the same is -1. */
  /* Null unless the input is the same in every run. It may be computed from weights. */
  const om2_value* (*constant_input)(om2_op_prepare* self, size_t input);
  /* Execute gets this input without its data, which the archive then need not hold. */
  void (*drop_input)(om2_op_prepare* self, size_t input);
  /* Adds to the end of the node's state. */
  void (*save)(om2_op_prepare* self, const void* data, size_t bytes);
};

/* ---- Restore: when a model is loaded, once for each node. ---- */

typedef struct om2_op_restore om2_op_restore;
struct om2_op_restore {
  uint32_t struct_size;
  const om2_op_node* node;
  int (*fail)(om2_op_restore* self, const char* cause);
  void* instance; /* Yours to set. If restore returns 0, execute and release get it. */
};

/* ---- Execute: in each run. Several threads may execute one node at once. ---- */

/* Works on blocks [begin, end). `scratch` belongs to the thread and is aligned to 64 bytes. */
typedef void (*om2_op_work)(void* context, int64_t begin, int64_t end, void* scratch);

/* Within `parallel`, `fail` is the only service that may be called. */
typedef struct om2_op_call om2_op_call;
struct om2_op_call {
  uint32_t struct_size;
  const om2_op_node* node;
  int (*fail)(om2_op_call* self, const char* cause);
  const void* instance;
  const om2_value* inputs; /* OM2_ABSENT where the node leaves one out. */
  int32_t threads;         /* The most that `parallel` will use. */
  /* The memory of an output, to be filled: dense, and aligned as its element type. Null, and a
   * failure, unless type and shape are as inferred. Call it for each output that the node has; a
   * later call may give an extent from at_most another value, and returns the same memory. */
  void* (*output)(om2_op_call* self, size_t output, om2_type type, size_t rank,
                  const int64_t* shape);
  int (*wants_output)(om2_op_call* self, size_t output);
  /* Uninitialised, aligned to 64 bytes, and valid until execute returns. Null on failure. */
  void* (*allocate)(om2_op_call* self, size_t bytes);
  /* Covers blocks [0, blocks) with calls of `work` on the runtime's threads; nonzero on failure.
   * `block_cycles` estimates the time of one block, so that small jobs stay on one thread. */
  int (*parallel)(om2_op_call* self, int64_t blocks, int64_t block_cycles, size_t scratch_bytes,
                  om2_op_work work, void* context);
};

/* ---- The library. ---- */

typedef struct om2_operator {
  uint32_t struct_size;
  const char* domain;
  const char* type;
  int64_t version; /* It serves this opset of its domain, and later ones up to the next version. */
  int (*infer)(om2_op_infer* infer);
  int (*execute)(om2_op_call* call);
  /* The rest may be null. */
  int (*prepare)(om2_op_prepare* prepare);
  int (*restore)(om2_op_restore* restore);
  void (*release)(void* instance);
} om2_operator;

#define OM2_OP_INTERFACE_VERSION 1

/* No version will move a field of this or of om2_operator, so any om2 can tell what it lacks. */
typedef struct om2_op_library {
  uint32_t struct_size;
  uint32_t interface_version;
  size_t operator_count;
  const om2_operator* operators;
} om2_op_library;

/* The library's one export. OM2_EXPORT_OPERATORS(om2_operator, ...) defines it. */
OM2_API const om2_op_library* om2_op_library_entry(void);

#define OM2_EXPORT_OPERATORS(...)                                                                \
  const om2_op_library* om2_op_library_entry(void) {                                             \
    static const om2_operator operators[] = {__VA_ARGS__};                                       \
    static const om2_op_library library = {sizeof(om2_op_library), OM2_OP_INTERFACE_VERSION,     \
                                           sizeof(operators) / sizeof(operators[0]), operators}; \
    return &library;                                                                             \
  }

#ifdef __cplusplus
}
#endif

#endif /* OM2_CUSTOM_OP_H */
