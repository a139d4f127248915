#include "cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <system_error>

#include "base/error.h"

namespace om2::cli {
namespace {

constexpr const char* kWipeLine = "\r\x1b[K";

/// The bytes of the printable character that starts `text`, or 0.
size_t printable_length(std::string_view text) {
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(kUtf8);
  std::mbstate_t state{};
  wchar_t character = 0;
  const size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
  uselocale(previous);
  const bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
  return length > text.size() || control ? 0 : length;
}

std::string escaped(std::string_view text, bool keep_lines) {
  std::string result;
  while (!text.empty()) {
    const size_t length = keep_lines && text[0] == '\n' ? 1 : printable_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

bool stderr_is_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

std::string printable(std::string_view text) { return escaped(text, false); }

std::string printable_lines(std::string_view text) { return escaped(text, true); }

void print(std::FILE* stream, std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0) {
    return;
  }
  throw Error(Fault::kFile, "cannot print: " + std::generic_category().message(errno),
              "send the output somewhere that has room");
}

void print_error(std::string_view message) {
  std::fputs(("error: " + printable_lines(message) + "\n").c_str(), stderr);
}

ProgressBar::ProgressBar() : on_terminal_(stderr_is_terminal()) {}

void ProgressBar::show(std::string_view stage, int64_t done, int64_t total) {
  constexpr int64_t kWidth = 24;
  constexpr std::chrono::milliseconds kRedrawEvery(50);
  const auto now = std::chrono::steady_clock::now();
  if (!on_terminal_ || (stage == shown_stage_ && now - shown_at_ < kRedrawEvery)) return;
  const int64_t filled = total > 0 ? std::clamp<int64_t>(kWidth * done / total, 0, kWidth) : 0;
  const std::string line =
      fmt::format("{}[{:<{}}] {:>3}% {}", kWipeLine, std::string(static_cast<size_t>(filled), '#'),
                  kWidth, total > 0 ? 100 * done / total : 0, stage);
  std::fputs(line.c_str(), stderr);
  shown_stage_ = stage;
  shown_at_ = now;
}

void ProgressBar::wipe() {
  if (!shown_stage_.empty()) std::fputs(kWipeLine, stderr);
  shown_stage_.clear();
}

}  // namespace om2::cli
