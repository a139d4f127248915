/* usage: cycles ARCHIVE...
 * Loads, runs and unloads each archive 1,000 times, whether or not that fails; each takes x[4].
 * Prints, as JSON, how many loads and runs worked and what the process has gained. */
#include <dirent.h>
#include <malloc.h>
#include <om2/om2.h>
#include <stdio.h>

enum { kWarmUpCycles = 20, kCycles = 1000 };

static long descriptors(void) {
  long count = 0;
  DIR* folder = opendir("/proc/self/fd");
  if (folder == NULL) return -1;
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

static long mappings(void) {
  long count = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  if (maps == NULL) return -1;
  for (int next = fgetc(maps); next != EOF; next = fgetc(maps)) count += next == '\n';
  fclose(maps);
  return count;
}

static long heap_bytes(void) { return (long)(mallinfo2().uordblks + mallinfo2().hblkhd); }

static long loads, runs;

static void cycle(const char* archive) {
  static const float kElements[] = {-1, 2, 3, 4};
  static const int64_t kShape[] = {4};
  const om2_value x = {"x", OM2_TENSOR, OM2_FLOAT32, 1, kShape, kElements, sizeof kElements};
  const om2_load_options options = {.struct_size = sizeof options, .threads = 1};
  om2_model* model = NULL;
  if (om2_load_file(archive, &options, &model) != OM2_OK) return;
  ++loads;
  om2_result* result = NULL;
  runs += om2_run(model, &x, 1, NULL, &result) == OM2_OK;
  om2_result_free(result);
  om2_model_free(model);
}

static void cycles(int count, char** archives) {
  loads = runs = 0;
  for (int i = 0; i < count; ++i) {
    for (char** archive = archives; *archive != NULL; ++archive) cycle(*archive);
  }
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  cycles(kWarmUpCycles, argv + 1);
  const long before[] = {descriptors(), mappings(), heap_bytes()};
  cycles(kCycles, argv + 1);
  const long after[] = {descriptors(), mappings(), heap_bytes()};
  printf(
      "{\"loads\": %ld, \"runs\": %ld, \"descriptors\": %ld, \"mappings\": %ld, \"heap\": %ld}\n",
      loads, runs, after[0] - before[0], after[1] - before[1], after[2] - before[2]);
  return before[0] < 0 || before[1] < 0;
}
