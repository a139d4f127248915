// Care for the files that a command writes.
#pragma once

#include <array>
#include <csignal>
#include <string>
#include <vector>

namespace om2::cli {

/// Throws now, before any long work, if `output` cannot be written or is one of `inputs`.
void check_output(const std::string& output, const std::vector<std::string>& inputs);

/// While it lives, Ctrl-C and its like only make check() throw, so that temporary files get
/// removed. When it goes, the signal takes its course. A second Ctrl-C does so at once.
class InterruptGuard {
 public:
  InterruptGuard();
  ~InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;

  static void check();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};
  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace om2::cli
