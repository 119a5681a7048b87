#include "server/repository/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <fstream>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "engine/support/clock.h"

namespace qconv::server {
namespace {

// It must fit in gRPC's status trailer.
constexpr size_t kMaxOutputBytes = 1500;
constexpr int kPollMilliseconds = 20;

// The child leads a process group of its own, and prints to `output`.
absl::StatusOr<pid_t> Spawn(std::vector<std::string>& arguments, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY,
                                   0);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  // The server blocks the signals that end a process.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t settings;
  posix_spawnattr_init(&settings);
  posix_spawnattr_setsigmask(&settings, &none);
  posix_spawnattr_setflags(&settings,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  std::vector<char*> words(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) words[i] = arguments[i].data();
  pid_t child = 0;
  const int error =
      posix_spawn(&child, words[0], &files, &settings, words.data(), environ);
  posix_spawnattr_destroy(&settings);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    return absl::ErrnoToStatus(error,
                               absl::StrCat("cannot start ", arguments[0]));
  }
  // If the two run out of memory together, the kernel ends the child.
  std::ofstream(absl::StrCat("/proc/", child, "/oom_score_adj")) << 1000;
  return child;
}

// Waits briefly for more of `output`. False once there is none for now.
bool ReadSome(int pipe, std::string& output) {
  pollfd readable = {.fd = pipe, .events = POLLIN};
  if (poll(&readable, 1, kPollMilliseconds) != 1) return false;
  std::array<char, 4096> buffer{};
  const ssize_t size = read(pipe, buffer.data(), buffer.size());
  if (size <= 0) return false;
  output += std::string_view(buffer.data(), size)
                .substr(0, kMaxOutputBytes - output.size());
  return true;
}

}  // namespace

std::optional<std::filesystem::path> FindProgram(const std::string& name) {
  const std::string_view folders =
      absl::StrContains(name, '/')
          ? "."
          : absl::NullSafeStringView(std::getenv("PATH"));
  for (const std::string_view folder :
       absl::StrSplit(folders, ':', absl::SkipEmpty())) {
    std::filesystem::path path = std::filesystem::path(folder) / name;
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

absl::Status RunProgram(std::vector<std::string> arguments,
                        std::chrono::seconds timeout,
                        const std::atomic<bool>& stop) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a pipe");
  }
  const absl::Cleanup close_pipe = [&ends] {
    for (const int end : ends) close(end);
  };
  QCONV_ASSIGN_OR_RETURN(const pid_t child, Spawn(arguments, ends[1]));
  const Time deadline = SteadyNow() + timeout;
  std::string output;
  int outcome = 0;
  while (waitpid(child, &outcome, WNOHANG) == 0) {
    ReadSome(ends[0], output);
    if (!stop && SteadyNow() < deadline) continue;
    kill(-child, SIGKILL);
    waitpid(child, nullptr, 0);
    if (stop) return absl::CancelledError("it was stopped");
    return absl::DeadlineExceededError(absl::StrCat(
        arguments[0], " did not finish within ", timeout.count(), " s"));
  }
  if (outcome == 0) return absl::OkStatus();
  if (WIFSIGNALED(outcome)) {
    return absl::InternalError(
        absl::StrCat(arguments[0], " ended with signal ", WTERMSIG(outcome)));
  }
  while (output.size() < kMaxOutputBytes && ReadSome(ends[0], output)) {
  }
  absl::RemoveExtraAsciiWhitespace(&output);
  return absl::InvalidArgumentError(
      output.empty()
          ? absl::StrCat(arguments[0], " exited with ", WEXITSTATUS(outcome))
          : output);
}

}  // namespace qconv::server
