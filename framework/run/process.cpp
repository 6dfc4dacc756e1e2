#include "run/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "io/error.h"
#include "io/text.h"
#include "measure/clock.h"

namespace perfgate {
namespace {

constexpr std::size_t kTailBytes = 2000;
constexpr std::size_t kTailLines = 12;
constexpr std::int64_t kMaxOutputBytes = 16 << 20;
constexpr int kPollMilliseconds = 500;

std::vector<std::string> environment_with(const std::vector<std::string>& variables) {
  std::vector<std::string> environment = variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('=') + 1);
    // GoogleTest also obeys these three of Bazel's.
    const bool ours = name.starts_with("GTEST_") || name.starts_with("PERFGATE_") ||
                      name == "TESTBRIDGE_TEST_ONLY=" || name == "XML_OUTPUT_FILE=" ||
                      name == "TEST_PREMATURE_EXIT_FILE=";
    const auto replaces = [&](const std::string& variable) { return variable.starts_with(name); };
    if (!ours && std::ranges::none_of(variables, replaces)) {
      environment.emplace_back(text);
    }
  }
  return environment;
}

/// Has the kernel kill a process group once nobody can write to `pipe`, which the group holds. That
/// reaches the worker's own children, however the orchestrator dies.
void kill_with_writer(pid_t group, int pipe) {
  fcntl(pipe, F_SETOWN, -group);
  fcntl(pipe, F_SETSIG, SIGKILL);
  fcntl(pipe, F_SETFL, O_ASYNC);
}

}  // namespace

Process::Process(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                 const std::vector<std::string>& variables) {
  std::error_code ignored;
  if (access(program.c_str(), X_OK) != 0) {
    throw_errno(program.string() + ": cannot run");
  }
  if (!std::filesystem::is_regular_file(program, ignored)) {
    throw Error(program.string() + ": cannot run: it is not a file");
  }
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    throw_errno("cannot start a worker");
  }
  channel_.emplace(Descriptor(sockets[0]));
  const Descriptor their_socket(sockets[1]);
  Pipe output = make_pipe();
  Pipe lifeline = make_pipe();
  const Descriptor no_input(open("/dev/null", O_RDONLY | O_CLOEXEC));

  Program worker{.command = {program},
                 .environment = environment_with(variables),
                 .descriptors = {{no_input.get(), STDIN_FILENO},
                                 {output.writer.get(), STDOUT_FILENO},
                                 {output.writer.get(), STDERR_FILENO},
                                 {their_socket.get(), their_socket.get()},
                                 {lifeline.reader.get(), lifeline.reader.get()}}};
  worker.command.insert(worker.command.end(), arguments.begin(), arguments.end());
  worker.environment.push_back(cat(kWorkerVariable, "=", their_socket.get()));
  child_.emplace(std::move(worker));
  // If this process dies before the next line, the worker ends on finding its socket closed.
  kill_with_writer(child_->pid(), lifeline.reader.get());
  lifeline_ = std::move(lifeline.writer);
  output_ = std::move(output.reader);
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);
}

Process::~Process() { reap(); }

Message Process::receive(double timeout_seconds, const char* if_late) {
  const double deadline = steady_seconds() + timeout_seconds;
  while (true) {
    if (auto message = channel_->take()) {
      return *std::move(message);
    }
    // A child of the worker may hold the socket open, so its closing is not the only sign.
    const bool ended = child_->has_exited();
    if (poll_for(ended ? 0 : kPollMilliseconds, channel_->descriptor()) ? !channel_->read_more()
                                                                        : ended) {
      await_exit(deadline);
      fail(describe_exit(reap()) + " and gave no result");
    }
    if (steady_seconds() > deadline) {
      fail(cat("hung: no answer within ", timeout_seconds, " s (", if_late, ")"));
    }
  }
}

void Process::wait_for_exit(double timeout_seconds) {
  if (!await_exit(steady_seconds() + timeout_seconds)) {
    fail("hung after its test had ended");
  }
  if (const int status = reap(); status != 0) {
    fail(describe_exit(status) + " after its test had ended");
  }
}

void Process::pin_to_core(std::size_t n) const {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    return;
  }
  n %= CPU_COUNT(&allowed);
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed) && n-- == 0) {
      CPU_ZERO(&allowed);
      CPU_SET(core, &allowed);
      sched_setaffinity(child_->pid(), sizeof allowed, &allowed);
      return;
    }
  }
}

bool Process::poll_for(int milliseconds, int descriptor) {
  std::array<pollfd, 2> events{{{descriptor, POLLIN, 0}, {output_.get(), POLLIN, 0}}};
  poll(events.data(), events.size(), milliseconds);
  if (events[1].revents != 0) {
    read_output();
  }
  if (output_bytes_ > kMaxOutputBytes) {
    fail(cat("flooded its output with more than the limit of ", format_bytes(kMaxOutputBytes),
             " (a step runs thousands of times, so it should print nothing)"));
  }
  return events[0].revents != 0;
}

bool Process::await_exit(double deadline) {
  while (!child_->has_exited() && steady_seconds() < deadline) {
    poll_for(2, -1);
  }
  return child_->has_exited();
}

void Process::read_output() {
  std::array<char, 65536> bytes{};  // A whole pipe's worth.
  const ssize_t count = read(output_.get(), bytes.data(), bytes.size());
  if (count == 0) {
    output_ = Descriptor();
  }
  output_bytes_ += std::max<ssize_t>(count, 0);
  output_tail_.append(bytes.data(), std::max<ssize_t>(count, 0));
  output_tail_.erase(0, output_tail_.size() - std::min(output_tail_.size(), kTailBytes));
}

int Process::reap() {
  if (child_->pid() > 0) {
    kill(-child_->pid(), SIGKILL);
  }
  return child_->wait();
}

void Process::fail(const std::string& what) {
  reap();
  read_output();
  std::vector<std::string_view> lines = split(output_tail_, '\n');
  lines.erase(lines.begin(), lines.end() - std::min<std::ptrdiff_t>(std::ssize(lines), kTailLines));
  throw Error("the process " + what +
              (lines.empty() ? "" : ". Its output ended:\n| " + join(lines, "\n| ")));
}

}  // namespace perfgate
