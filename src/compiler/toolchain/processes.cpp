#include "compiler/toolchain/processes.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <map>
#include <sstream>
#include <system_error>

#include "base/error.h"
#include "compiler/toolchain/folders.h"

namespace om2 {
namespace {

constexpr size_t kMostOutput = 4000;
constexpr int kMostProcesses = 32;  // Each compiler takes 100 MB or more.
constexpr int kPollMilliseconds = 100;

size_t process_limit() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return kMostProcesses;
  return std::min(CPU_COUNT(&cores), kMostProcesses);
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

/// Ours, but with messages in English and the child's own temporary files in `folder`.
std::vector<std::string> child_environment(const std::string& folder) {
  std::vector<std::string> entries = {"LC_ALL=C", "TMPDIR=" + folder};
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("LC_ALL=") && !text.starts_with("TMPDIR=")) entries.emplace_back(text);
  }
  return entries;
}

/// Returns 0 or an errno. The child leads a process group, so that its own children can be killed.
int spawn(Command command, const std::string& folder, int output, pid_t& id) {
  std::vector<std::string> environment = child_environment(folder);
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> variables = pointers_to(environment);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  sigset_t all_signals;
  sigfillset(&all_signals);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const int error =
      posix_spawn(&id, arguments[0], &actions, &attributes, arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

class Child {
 public:
  Child(const Command& command, const std::string& folder) {
    int ends[2];
    int error = pipe2(ends, O_CLOEXEC) == 0 ? 0 : errno;
    if (error == 0) {
      pipe_ = ends[0];
      fcntl(pipe_, F_SETFL, O_NONBLOCK);
      error = spawn(command, folder, ends[1], id_);
      close(ends[1]);
      if (error == 0) return;
      close(pipe_);
    }
    throw Error(
        Fault::kToolchain,
        fmt::format("cannot start '{}': {}", command[0], std::generic_category().message(error)),
        "set OM2_CXX to a working C++20 compiler");
  }

  ~Child() {
    if (id_ != 0) {
      kill(-id_, SIGKILL);
      reap(0);
    }
    close(pipe_);
  }

  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  int pipe() const { return pipe_; }
  const Outcome& outcome() const { return outcome_; }

  /// Takes what the child has written, and tells whether it has ended.
  bool advance() {
    // The pipe may stay open after the end, in a daemon that a compiler's wrapper started.
    const bool ended = reap(WNOHANG);
    char chunk[kMostOutput];
    const ssize_t size = read(pipe_, chunk, sizeof chunk);
    if (size > 0)
      outcome_.output.append(chunk, std::min<size_t>(size, kMostOutput - outcome_.output.size()));
    return ended || (size == 0 && reap(0));
  }

 private:
  bool reap(int options) {
    int status = 0;  // Stays so if the program ignores SIGCHLD; then only the files tell.
    pid_t reaped = 0;
    do {
      reaped = waitpid(id_, &status, options);
    } while (reaped < 0 && errno == EINTR);
    if (reaped == 0) return false;
    id_ = 0;
    if (WIFSIGNALED(status)) {
      outcome_.failure = fmt::format("was killed by signal {}", WTERMSIG(status));
    } else if (WEXITSTATUS(status) != 0) {
      outcome_.failure = fmt::format("exited with status {}", WEXITSTATUS(status));
    }
    return true;
  }

  pid_t id_ = 0;
  int pipe_ = -1;
  Outcome outcome_;
};

std::optional<std::string> program_at(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!is_regular_file(path, ignored) || access(path.c_str(), X_OK) != 0) return std::nullopt;
  return absolute(path);  // Links stay: clang and ccache act on the name that they are called by.
}

}  // namespace

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return program_at(name);
  std::istringstream folders(environment_variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (auto path = program_at(std::filesystem::path(folder) / name)) return path;
  }
  return std::nullopt;
}

void run_commands(const std::vector<Command>& commands, const std::string& folder,
                  const std::function<void(size_t index, const Outcome&)>& finished,
                  const std::function<void()>& waiting) {
  const size_t limit = process_limit();
  std::map<size_t, Child> running;
  size_t next = 0;
  while (next < commands.size() || !running.empty()) {
    for (; next < commands.size() && running.size() < limit; ++next) {
      running.try_emplace(next, commands[next], folder);
    }
    std::vector<pollfd> pipes;
    pipes.reserve(running.size());
    for (const auto& [index, child] : running)
      pipes.push_back({.fd = child.pipe(), .events = POLLIN});
    poll(pipes.data(), pipes.size(), kPollMilliseconds);
    for (auto entry = running.begin(); entry != running.end();) {
      const bool ended = entry->second.advance();
      if (ended) finished(entry->first, entry->second.outcome());
      entry = ended ? running.erase(entry) : std::next(entry);
    }
    waiting();
  }
}

}  // namespace om2
