// run and bench: the commands that execute an archive.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "base/error.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/npy.h"
#include "cli/npz.h"
#include "cli/output_file.h"
#include "cli/text.h"
#include "om2/session.hpp"

namespace om2::cli {
namespace {

class Stopwatch {
 public:
  double ms() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// A loaded model with its inputs.
class Setup {
 public:
  explicit Setup(const ModelFlags& flags)
      : report_{.threads = flags.threads, .made_up_inputs = flags.inputs.empty()},
        model_(load(flags, report_.load_ms)),
        tensors_(report_.made_up_inputs ? make_up_inputs(flags.extents, ports())
                                        : read_inputs(flags.inputs, ports())),
        inputs_(tensors_, ports()) {
    report_.target = model_.description().target;
    report_.inputs = report_on(tensors_);
    start_.attach(model_);
    if (!flags.restore_session.empty()) start_.restore(flags.restore_session);
  }

  const SetupReport& report() const { return report_; }
  Ports ports() const { return model_.inputs(); }

  /// As the last run left it.
  const Session& session() const { return session_; }

  /// Each run starts from the same variables.
  Result run() const try {
    if (!model_.variables().empty()) session_ = start_.fork();
    return model_.run(inputs_.values(), {.session = session_.get()});
  } catch (const Exception& error) {
    if (!report_.made_up_inputs) throw;
    throw Exception(error.status(), "with made-up inputs: " + error.cause(),
                    "choose their extents with --shape or --dim, or give real ones with --input");
  }

 private:
  static Model load(const ModelFlags& flags, double& load_ms) {
    const Stopwatch stopwatch;
    Model model(flags.archive, {.threads = flags.threads,
                                .target = null_if_empty(flags.target),
                                .skip_weight_check = flags.skip_weight_check ? 1 : 0,
                                .model = null_if_empty(flags.model),
                                .weight_folder = null_if_empty(flags.weight_folder)});
    load_ms = stopwatch.ms();
    return model;
  }

  SetupReport report_;
  Model model_;
  std::vector<NamedTensor> tensors_;
  InputValues inputs_;
  Session start_;
  mutable Session session_ = start_;
};

/// Adds views of the tensors in `value`.
void flatten(const std::string& name, const om2_value& value, std::vector<NamedTensor>& tensors) {
  if (value.kind == OM2_SEQUENCE) {
    for (size_t i = 0; i < value.length; ++i) {
      flatten(element_name(name, i), value.elements[i], tensors);
    }
  } else if (value.kind == OM2_TENSOR) {
    tensors.push_back({name,
                       {.type = static_cast<ElementType>(value.type),
                        .shape = {value.shape, value.shape + value.rank},
                        .bytes = {.view = data_of<std::byte>(value)}}});
  }
}

void save(const std::string& path, std::span<const NamedTensor> tensors) {
  const InterruptGuard guard;
  if (!path.ends_with(".npy")) {
    write_npz(path, tensors);
  } else if (tensors.size() == 1) {
    write_file(path, format_npy(tensors[0].data));
  } else {
    throw Error(
        Fault::kArgument,
        fmt::format("'{}' can hold one tensor, and the model gave {}", path, tensors.size()),
        "name a .npz file");
  }
}

double timed_run(const Setup& setup) {
  const Stopwatch stopwatch;
  setup.run();
  return stopwatch.ms();
}

}  // namespace

RunReport run_command(const ModelFlags& flags, const std::string& output) {
  const Setup setup(flags);
  std::vector<std::string> read = {flags.archive};
  for (const std::string& flag : flags.inputs) read.push_back(file_of_input(flag, setup.ports()));
  if (!flags.save_session.empty()) check_output(flags.save_session, read);
  read.insert(read.end(), {flags.restore_session, flags.save_session});
  if (!output.empty()) check_output(output, read);
  const Stopwatch stopwatch;
  const Result result = setup.run();
  const double run_ms = stopwatch.ms();

  std::vector<NamedTensor> tensors;
  for (const om2_value& value : result.outputs()) flatten(value.name, value, tensors);
  if (!output.empty()) save(output, tensors);
  if (!flags.save_session.empty()) {
    const InterruptGuard guard;
    setup.session().save(flags.save_session);
  }
  return {setup.report(), report_on(tensors), output, run_ms};
}

BenchReport bench_command(const ModelFlags& flags, const BenchFlags& bench) {
  const Setup setup(flags);
  const double budget_ms = 1000 * bench.seconds;
  const Stopwatch warming;
  const double first_ms = timed_run(setup);
  while (warming.ms() < budget_ms / 10) setup.run();

  std::vector<double> times;
  const Stopwatch measuring;
  do {
    times.push_back(timed_run(setup));
  } while (bench.runs > 0 ? std::ssize(times) < bench.runs : measuring.ms() < budget_ms);
  std::ranges::sort(times);
  return {.setup = setup.report(),
          .runs = std::ssize(times),
          .first_ms = first_ms,
          .min_ms = times.front(),
          .median_ms = times[times.size() / 2],
          .p90_ms = times[times.size() * 9 / 10],
          .mean_ms = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size())};
}

}  // namespace om2::cli
