/* Runs an archive on made-up inputs and prints the start of each output.
 *
 *   cc run_model.c -lom2 -o run_model && ./run_model model.om2 [EXTENT]
 *
 * Every open axis gets EXTENT (1 by default), as far as its range allows. */
#include <om2/om2.h>
#include <stdio.h>
#include <stdlib.h>

enum { kValuesShown = 6 };

static void check(om2_status status) {
  if (status == OM2_OK) return;
  fprintf(stderr, "error: %s\n  fix: %s\n", om2_error_cause(), om2_error_remedy());
  exit(1);
}

static void* zeroed(size_t count, size_t size) {
  void* memory = calloc(count > 0 ? count : 1, size);
  if (memory != NULL) return memory;
  fprintf(stderr, "error: out of memory\n  fix: give a smaller extent\n");
  exit(1);
}

static size_t element_count(const om2_value* tensor) {
  size_t count = 1;
  for (size_t i = 0; i < tensor->rank; ++i) count *= (size_t)tensor->shape[i];
  return count;
}

/* Floats get a ramp, 32- and 64-bit integers (often ids or masks) ones, and the rest zeros. */
static om2_value make_input(const om2_port* port, int64_t extent) {
  om2_value input = {.name = port->name, .kind = port->kind, .type = port->type};
  if (port->kind == OM2_SEQUENCE) return input; /* An empty one. */

  int64_t* shape = zeroed(port->rank, sizeof *shape);
  for (size_t i = 0; i < port->rank; ++i) {
    const om2_axis axis = port->axes[i];
    shape[i] = extent < axis.min ? axis.min : (extent > axis.max ? axis.max : extent);
  }
  input.rank = port->rank;
  input.shape = shape;

  const size_t count = element_count(&input);
  const size_t bits = (size_t)om2_type_bits(port->type);
  void* data = zeroed(count, (bits + 7) / 8);
  for (size_t i = 0; i < count; ++i) {
    if (port->type == OM2_FLOAT32) ((float*)data)[i] = (float)(i % 17) / 16;
    if (port->type == OM2_INT32) ((int32_t*)data)[i] = 1;
    if (port->type == OM2_INT64) ((int64_t*)data)[i] = 1;
  }
  input.data = data;
  input.bytes = (count * bits + 7) / 8;
  return input;
}

static void print_tensor(const om2_value* tensor) {
  printf("%s[", om2_type_name(tensor->type));
  for (size_t i = 0; i < tensor->rank; ++i) {
    printf("%s%lld", i > 0 ? ", " : "", (long long)tensor->shape[i]);
  }
  printf("]");
  for (size_t i = 0; i < element_count(tensor) && i < kValuesShown; ++i) {
    if (tensor->type == OM2_FLOAT32) printf(" %g", ((const float*)tensor->data)[i]);
    if (tensor->type == OM2_FLOAT64) printf(" %g", ((const double*)tensor->data)[i]);
    if (tensor->type == OM2_INT32) printf(" %d", ((const int32_t*)tensor->data)[i]);
    if (tensor->type == OM2_INT64) printf(" %lld", (long long)((const int64_t*)tensor->data)[i]);
  }
}

int main(int argc, char** argv) {
  char* rest = "";
  const int64_t extent = argc == 3 ? strtoll(argv[2], &rest, 10) : 1;
  if (argc < 2 || argc > 3 || *rest != '\0') {
    fprintf(stderr, "usage: run_model model.om2 [EXTENT]\n");
    return 2;
  }

  om2_model* model = NULL;
  check(om2_load_file(argv[1], NULL, &model));
  const om2_description* description = om2_model_describe(model);
  printf("target: %s\n", description->target);

  om2_value* inputs = zeroed(description->input_count, sizeof *inputs);
  for (size_t i = 0; i < description->input_count; ++i) {
    inputs[i] = make_input(description->inputs[i], extent);
  }

  om2_result* result = NULL;
  check(om2_run(model, inputs, description->input_count, NULL, &result));

  size_t output_count = 0;
  const om2_value* outputs = om2_result_outputs(result, &output_count);
  for (size_t i = 0; i < output_count; ++i) {
    printf("%s: ", outputs[i].name);
    if (outputs[i].kind == OM2_TENSOR) print_tensor(&outputs[i]);
    if (outputs[i].kind == OM2_SEQUENCE) printf("a sequence of %zu", outputs[i].length);
    if (outputs[i].kind == OM2_ABSENT) printf("absent");
    printf("\n");
  }

  om2_result_free(result);
  for (size_t i = 0; i < description->input_count; ++i) {
    free((void*)inputs[i].shape);
    free((void*)inputs[i].data);
  }
  free(inputs);
  om2_model_free(model);
  return 0;
}
