/* Looking inside a run: profiles, dumps and a check for NaN. docs/debugging.md is the manual.
 *
 * Make a tracer and name it in om2_run_options.tracer. Runs without one pay nothing for this. */
#ifndef OM2_TRACE_H
#define OM2_TRACE_H

#include "om2/om2.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct om2_node {
  const char* name;
  const char* type; /* The operator, such as "Conv". */
} om2_node;

/* One thread's part in a step of a task that was open to several threads. */
typedef struct om2_thread_span {
  int64_t thread; /* 0 runs the model. Its helpers are numbered from 1. */
  int64_t start_ns, end_ns;
  int64_t blocks; /* The pieces of work that it took. */
} om2_thread_span;

/* One call of a kernel. It is valid during the callback; later versions may add fields to its end.
 * Times are those of CLOCK_MONOTONIC. */
typedef struct om2_task_record {
  int64_t task;          /* Its number in the model. A task in a loop has a record for each pass. */
  const char* kind;      /* "matmul", "conv", "map", ... */
  const char* algorithm; /* "packed", "depthwise", "softmax", ...; may be empty. */
  size_t node_count;
  const om2_node* nodes; /* The ONNX nodes whose work it does. */
  /* Tensors with their ONNX names and shapes. One that equals no ONNX value has an empty name. */
  size_t input_count;
  const om2_value* inputs;
  size_t output_count;
  const om2_value* outputs;
  int64_t flops; /* A multiply-add is two. */
  int64_t bytes; /* Read and written, each counted once. */
  int64_t start_ns, end_ns;
  int64_t run_start_ns, run_end_ns; /* The end is 0 while the run lasts. */
  size_t span_count;
  const om2_thread_span* spans;
} om2_task_record;

/* Called on the thread that runs the model. Nonzero fails the run with OM2_ERROR_CANCELLED. */
typedef int (*om2_task_callback)(void* context, const om2_task_record* record);

enum { OM2_INPUTS_AND_OUTPUTS = 0, OM2_INPUTS_ONLY = 1, OM2_OUTPUTS_ONLY = 2 };

enum {
  OM2_CHECK_NOTHING = 0,
  OM2_CHECK_FINITE = 1,       /* Lets a mask hold minus infinity, unless that reaches an output. */
  OM2_CHECK_FINITE_STRICT = 2 /* Lets no tensor hold an infinity. */
};

typedef struct om2_trace_options {
  uint32_t struct_size;
  int32_t check; /* OM2_CHECK_*: fails the run, with OM2_ERROR_RUN, at the first such number. */

  /* Gets every task's record, without data, once the run is over: so it does not disturb it. */
  om2_task_callback on_profile;
  /* Gets the record of each chosen task as soon as that is done, with the data of the chosen
   * tensors, dense and in ONNX layout. Other tensors, and packed weights, have null data. */
  om2_task_callback on_tensors;
  void* context;

  /* A new or empty folder, which gets the chosen tensors as .npy files, and index.jsonl. */
  const char* dump_folder;
  int32_t statistics_only; /* Nonzero: only index.jsonl. */

  /* What is chosen. A filter is a name or a shell wildcard pattern: one that matches a node's name
   * or type chooses the operands of its tasks, and one that matches a tensor's name chooses that
   * tensor. With no filter, all are chosen. */
  int32_t operands; /* OM2_INPUTS_AND_OUTPUTS, ... */
  const char* const* filters;
  size_t filter_count;
} om2_trace_options;

/* Any runs of any models may use one tracer, at once too; so may its callbacks be called. */
typedef struct om2_tracer om2_tracer;

/* Copies the options, and makes the dump's folder. */
OM2_API om2_status om2_tracer_create(const om2_trace_options* options, om2_tracer** tracer);
/* No run that names it may be queued or under way. Null is allowed. */
OM2_API void om2_tracer_free(om2_tracer* tracer);

#ifdef __cplusplus
}
#endif

#endif /* OM2_TRACE_H */
