/* Runs an archive with one input, which has rows of eight floats, in a GPU's memory.
 *
 * usage: run_on_device ARCHIVE DEVICE < input > first output */
#include <om2/om2.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostFloats = 1024 };

static void check(om2_status status) {
  if (status == OM2_OK) return;
  fprintf(stderr, "%s\n", om2_error_cause());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const om2_load_options load = {.struct_size = sizeof load, .device = argv[2]};
  om2_model* model = NULL;
  check(om2_load_file(argv[1], &load, &model));

  float floats[kMostFloats];
  const size_t count = fread(floats, sizeof *floats, kMostFloats, stdin);
  const int64_t shape[] = {(int64_t)count / 8, 8};
  om2_value input = {
      .type = OM2_FLOAT32, .rank = 2, .shape = shape, .bytes = count * sizeof *floats};
  void* memory = NULL;
  check(om2_device_allocate(load.device, input.bytes, &memory));
  check(om2_device_copy(load.device, memory, floats, input.bytes));
  input.data = memory;

  const om2_run_options run = {.struct_size = sizeof run, .result_on_device = 1};
  om2_result* result = NULL;
  check(om2_run(model, &input, 1, &run, &result));
  om2_model_free(model);
  om2_device_free(load.device, memory);

  const om2_value* output = om2_result_outputs(result, NULL);
  if (output->bytes > sizeof floats) return 2;
  check(om2_device_copy(load.device, floats, output->data, output->bytes));
  fwrite(floats, 1, output->bytes, stdout);
  om2_result_free(result);
  return 0;
}
