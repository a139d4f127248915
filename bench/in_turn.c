/* Loads text classifiers with their hashes checked, runs them in turn, and prints as JSON what the
 * process then holds. bench/sharing.py builds and runs it.
 *
 * usage: in_turn BATCH LENGTH ARCHIVE...
 * Every input is int64[BATCH, LENGTH], all ones. */
#include <om2/om2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMostModels = 64, kMostInputs = 8, kRounds = 2 };

static void check(om2_status status) {
  if (status == OM2_OK) return;
  fprintf(stderr, "error: %s\n  fix: %s\n", om2_error_cause(), om2_error_remedy());
  exit(1);
}

static long proportional_set_bytes(void) {
  FILE* rollup = fopen("/proc/self/smaps_rollup", "r");
  if (rollup == NULL) exit(1);
  long kilobytes = 0;
  for (char line[256]; fgets(line, sizeof line, rollup) != NULL;) {
    if (strncmp(line, "Pss:", 4) == 0) kilobytes = strtol(line + 4, NULL, 10);
  }
  fclose(rollup);
  return kilobytes * 1024;
}

static void print_kernel(void* separator, const om2_store_item* kernel) {
  const char** before = (const char**)separator;
  printf("%s{\"id\": \"%s\", \"address\": \"%p\", \"users\": %zu}", *before, kernel->id,
         kernel->address, kernel->users);
  *before = ", ";
}

static void print_first_row(const om2_value* scores, const char* before) {
  for (int64_t i = 0; i < scores->shape[1]; ++i) {
    printf("%s%s%.9g", i == 0 ? before : "", i == 0 ? "[" : ", ", ((const float*)scores->data)[i]);
  }
  printf("]");
}

int main(int argc, char** argv) {
  const int count = argc - 3;
  if (count < 1 || count > kMostModels) return 2;
  const int64_t shape[] = {strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10)};
  const size_t elements = (size_t)(shape[0] * shape[1]);
  int64_t* ones = malloc(elements * sizeof *ones);
  if (ones == NULL) return 1;
  for (size_t i = 0; i < elements; ++i) ones[i] = 1;
  om2_value inputs[kMostInputs];
  for (int i = 0; i < kMostInputs; ++i) {
    inputs[i] = (om2_value){.type = OM2_INT64,
                            .rank = 2,
                            .shape = shape,
                            .data = ones,
                            .bytes = elements * sizeof *ones};
  }

  om2_model* models[kMostModels];
  for (int i = 0; i < count; ++i) check(om2_load_file(argv[3 + i], NULL, &models[i]));
  printf("{\"scores\": [");
  for (int turn = 0; turn < kRounds * count; ++turn) {
    const om2_model* model = models[turn % count];
    const size_t input_count = om2_model_describe(model)->input_count;
    if (input_count > kMostInputs) exit(2);
    om2_result* result = NULL;
    check(om2_run(model, inputs, input_count, NULL, &result));
    if (turn < count) print_first_row(om2_result_outputs(result, NULL), turn == 0 ? "" : ", ");
    om2_result_free(result);
  }

  printf("], \"pss\": %ld, \"kernels\": [", proportional_set_bytes());
  const char* separator = "";
  check(om2_store_stats(OM2_STORE_KERNELS, NULL, print_kernel, (void*)&separator));
  printf("]}\n");
  for (int i = 0; i < count; ++i) om2_model_free(models[i]);
  free(ones);
  return 0;
}
