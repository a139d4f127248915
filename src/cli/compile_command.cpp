#include "base/file.h"
#include "cli/commands.h"
#include "cli/extents.h"
#include "cli/output_file.h"
#include "cli/terminal.h"
#include "compiler/compile.h"

namespace om2::cli {
namespace {

std::string default_output(std::string_view model) {
  constexpr std::string_view kSuffix = ".onnx";
  if (model.ends_with(kSuffix)) model.remove_suffix(kSuffix.size());
  return std::string(model) + ".om2";
}

}  // namespace

CompileReport compile_command(const CompileFlags& flags, bool json) {
  CompileOptions options{.shapes = parse_shapes(flags.extents.shapes),
                         .dims = parse_dims(flags.extents.dims),
                         .targets = flags.targets,
                         .print_after = flags.print_after,
                         .skip_passes = flags.skip_passes,
                         .keep_source = flags.keep_source};
  for (const std::string& gear : flags.gears) {
    options.gears.push_back(parse_fixed_dims("--gear", {&gear, 1}));
  }
  const std::string output = flags.output.empty() ? default_output(flags.model) : flags.output;
  map_file(flags.model);  // A mistyped model should be blamed before the output that it implies.
  check_output(output, {flags.model});

  const InterruptGuard guard;
  ProgressBar bar;
  options.print = [&](std::string_view text) {
    bar.wipe();
    print(json ? stderr : stdout, printable_lines(text));
  };
  options.progress = [&](std::string_view stage, int64_t done, int64_t total) {
    InterruptGuard::check();
    bar.show(stage, done, total);
  };
  CompileSummary summary = compile({.path = flags.model}, output, options);
  return {.archive = output,
          .archive_bytes = summary.archive_bytes,
          .model = report_on(std::move(summary.model), summary.tasks, summary.weight_bytes),
          .rewrites = std::move(summary.rewrites),
          .seconds = summary.seconds};
}

}  // namespace om2::cli
