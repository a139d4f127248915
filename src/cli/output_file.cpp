#include "cli/output_file.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <atomic>
#include <stdexcept>

#include "base/error.h"
#include "base/file.h"

namespace om2::cli {
namespace {

std::atomic<int> caught_signal = 0;

bool same_file(const std::string& first, const std::string& second) {
  struct stat a {
  }, b{};
  return stat(first.c_str(), &a) == 0 && stat(second.c_str(), &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

}  // namespace

void check_output(const std::string& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    if (!same_file(output, input)) continue;
    throw Error(Fault::kArgument, fmt::format("writing '{}' would overwrite '{}'", output, input),
                "name another file with -o");
  }
  const InterruptGuard guard;
  const PendingFile trial(output);
}

InterruptGuard::InterruptGuard() {
  struct sigaction note {};
  note.sa_handler = [](int signal) { caught_signal = signal; };
  note.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &previous_[i]);
    if (previous_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &note, nullptr);  // nohup.
  }
}

InterruptGuard::~InterruptGuard() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
  if (caught_signal != 0) std::raise(caught_signal);
}

void InterruptGuard::check() {
  if (caught_signal != 0) throw std::runtime_error("interrupted");
}

}  // namespace om2::cli
