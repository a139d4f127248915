#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

namespace om2::cli {

/// `text` with what could steer a terminal (control characters, broken UTF-8) written as \xNN.
std::string printable(std::string_view text);
/// The same, but line breaks stay.
std::string printable_lines(std::string_view text);

/// Throws Fault::kFile if the stream does not take it all.
void print(std::FILE* stream, std::string_view text);
void print_error(std::string_view message);

/// One line on standard error, drawn only on a terminal, and wiped when the object goes.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { wipe(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(std::string_view stage, int64_t done, int64_t total);
  void wipe();

 private:
  bool on_terminal_;
  std::string shown_stage_;
  std::chrono::steady_clock::time_point shown_at_;
};

}  // namespace om2::cli
