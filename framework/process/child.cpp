#include "process/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "io/error.h"
#include "io/system.h"
#include "io/text.h"

namespace perfgate {
namespace {

/// With SIGCHLD ignored, a child's status would be discarded, and read as success.
void keep_exit_statuses() {
  struct sigaction on_exit{};
  if (sigaction(SIGCHLD, nullptr, &on_exit) == 0 && on_exit.sa_handler == SIG_IGN) {
    std::signal(SIGCHLD, SIG_DFL);
  }
}

bool is_program(const std::filesystem::path& path) {
  std::error_code ignored;
  return access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, ignored);
}

}  // namespace

Child::Child(const std::function<void()>& body) {
  keep_exit_statuses();
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) {
    throw_errno("cannot start a process");
  }
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent) {
      body();
    }
    _exit(127);  // As a shell does for a program that it cannot run.
  }
}

Child::Child(Spawn spawn) {
  keep_exit_statuses();
  const std::vector<char*> argv = pointers_to(spawn.command);
  const std::vector<char*> envp = pointers_to(spawn.environment);
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  for (const auto& [ours, theirs] : spawn.descriptors) {
    posix_spawn_file_actions_adddup2(&actions, ours, theirs);  // It clears close-on-exec.
  }
  if (!spawn.folder.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, spawn.folder.c_str());
  }
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, spawn.own_group ? POSIX_SPAWN_SETPGROUP : 0);
  const int error = posix_spawnp(&pid_, spawn.file.empty() ? argv[0] : spawn.file.c_str(), &actions,
                                 &attributes, argv.data(), envp.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) {
    throw NoSuchProgram(spawn.command.front() + ": cannot run: there is no such program");
  }
  if (error != 0) {
    errno = error;
    throw_errno(spawn.command.front() + ": cannot run");
  }
}

Child::~Child() {
  if (pid_ > 0) {
    kill(pid_, SIGKILL);
    wait();
  }
}

bool Child::has_exited() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

int Child::wait() {
  int status = 0;
  while (pid_ > 0 && waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
  return status;
}

bool is_crash(int status) {
  constexpr std::array kFaults{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
  return WIFSIGNALED(status) && std::ranges::count(kFaults, WTERMSIG(status)) > 0;
}

std::string describe_exit(int status) {
  if (!WIFSIGNALED(status)) {
    return fmt::format("exited with code {}", WEXITSTATUS(status));
  }
  const int signal = WTERMSIG(status);
  return fmt::format(
      "{} (signal {}, {})", is_crash(status) ? "crashed" : "was ended", signal,
      signal == SIGKILL ? "most likely for running out of memory" : strsignal(signal));
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw_errno("cannot make a pipe");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::filesystem::path find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    return is_program(name) ? name : throw Error(one_line(name) + " is no program that can be run");
  }
  const std::string folders = environment_variable("PATH");
  for (const std::filesystem::path folder : split(folders, ':')) {
    if (is_program(folder / name)) {
      return folder / name;
    }
  }
  throw Error(one_line(name) + " is not on the PATH");
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

}  // namespace perfgate
