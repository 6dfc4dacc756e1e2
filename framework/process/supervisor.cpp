#include "process/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>

#include "io/system.h"

namespace perfgate {
namespace {

constexpr std::size_t kTailBytes = 2000;
constexpr std::ptrdiff_t kTailLines = 12;
constexpr int kPollMilliseconds = 500;
/// A process that is stuck in a driver outlives SIGKILL.
constexpr double kKillSeconds = 20;

std::vector<std::string> environment_of(const Program& program) {
  std::vector<std::string> environment = program.variables;
  std::vector<std::string> left_out = program.withheld;
  for (const std::string& variable : program.variables) {
    left_out.push_back(variable.substr(0, variable.find('=') + 1));
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (std::ranges::none_of(left_out,
                             [&](const auto& start) { return text.starts_with(start); })) {
      environment.emplace_back(text);
    }
  }
  return environment;
}

[[noreturn]] void run_in_copy(const Spawn& spawn, const Program& program, Descriptor socket) {
  if (spawn.own_group) {
    setpgid(0, 0);
  }
  for (const auto& [ours, theirs] : spawn.descriptors) {
    dup2(ours, theirs);
  }
  Channel channel(std::move(socket));
  const int code = program.body(channel);
  std::fflush(nullptr);
  std::_Exit(code);
}

}  // namespace

Supervisor::Supervisor(Program program)
    : own_group_(program.own_group || program.output == Program::Output::kKept),
      max_output_bytes_(program.max_output_bytes) {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    throw_errno("cannot start a process");
  }
  channel_ = Channel(Descriptor(sockets[0]));
  Descriptor their_socket(sockets[1]);
  Pipe output = make_pipe();
  Pipe lifeline = make_pipe();
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  Spawn spawn{program.command,
              {},
              {{nothing.get(), STDIN_FILENO}, {lifeline.reader.get(), lifeline.reader.get()}},
              program.folder,
              own_group_,
              program.file};
  if (program.output != Program::Output::kShown) {
    spawn.descriptors.emplace_back(output.writer.get(), STDOUT_FILENO);
  }
  if (program.output == Program::Output::kKept) {
    spawn.descriptors.emplace_back(output.writer.get(), STDERR_FILENO);
  } else if (program.output == Program::Output::kQuietAnswer) {
    spawn.descriptors.emplace_back(nothing.get(), STDERR_FILENO);
  }
  if (program.channel_variable != nullptr) {
    spawn.descriptors.emplace_back(their_socket.get(), their_socket.get());
    program.variables.push_back(fmt::format("{}={}", program.channel_variable, their_socket.get()));
  }
  std::fflush(nullptr);  // Or the output would come out of order, or twice.
  if (program.body) {
    child_.emplace([&] { run_in_copy(spawn, program, std::move(their_socket)); });
  } else {
    spawn.environment = environment_of(program);
    child_.emplace(std::move(spawn));
    // The kernel kills it once nobody can write to the pipe, however this process dies.
    fcntl(lifeline.reader.get(), F_SETOWN, own_group_ ? -child_->pid() : child_->pid());
    fcntl(lifeline.reader.get(), F_SETSIG, SIGKILL);
    fcntl(lifeline.reader.get(), F_SETFL, O_ASYNC);
  }
  lifeline_ = std::move(lifeline.writer);
  output_pipe_ = std::move(output.reader);
  fcntl(output_pipe_.get(), F_SETFL, O_NONBLOCK);
}

Supervisor::~Supervisor() { reap(); }

std::optional<Envelope> Supervisor::receive(double timeout_seconds, std::string_view if_late) {
  const double start = steady_seconds();
  while (true) {
    if (auto message = channel_.take()) {
      return message;
    }
    while_receiving_();
    // A child of the program may hold the socket open, so its closing is not the only sign.
    const bool ended = child_->has_exited();
    if (poll_for(ended ? 0 : kPollMilliseconds, channel_.descriptor()) ? !channel_.read_more()
                                                                       : ended) {
      return std::nullopt;
    }
    check_deadline(start, timeout_seconds, if_late);
  }
}

int Supervisor::wait(double timeout_seconds, std::string_view if_late) {
  for (const double start = steady_seconds(); !child_->has_exited();) {
    check_deadline(start, timeout_seconds, if_late);
    poll_for(steady_seconds() - start < 1 ? 2 : 50, -1);
  }
  return reap();
}

void Supervisor::check_deadline(double start, double timeout_seconds, std::string_view if_late) {
  if (steady_seconds() - start > timeout_seconds) {
    fail(fmt::format("hung: no answer within {:g} s{}", timeout_seconds,
                     if_late.empty() ? "" : fmt::format(" ({})", if_late)));
  }
}

void Supervisor::pin_to_core(std::optional<std::size_t> n) const {
  if (!own_cores_ &&
      sched_getaffinity(child_->pid(), sizeof(cpu_set_t), &own_cores_.emplace()) != 0) {
    own_cores_.reset();
    return;
  }
  cpu_set_t allowed = *own_cores_;
  if (n) {
    std::size_t before = *n % CPU_COUNT(&allowed);
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &allowed) && before-- != 0) {
        CPU_CLR(core, &allowed);
      }
    }
  }
  sched_setaffinity(child_->pid(), sizeof allowed, &allowed);
}

bool Supervisor::poll_for(int milliseconds, int descriptor) {
  std::array<pollfd, 2> events{{{descriptor, POLLIN, 0}, {output_pipe_.get(), POLLIN, 0}}};
  poll(events.data(), events.size(), milliseconds);
  if (events[1].revents != 0) {
    read_output();
  }
  if (output_.size() > max_output_bytes_) {
    fail("flooded its output with more than the limit of " +
         format_bytes(static_cast<double>(max_output_bytes_)));
  }
  return events[0].revents != 0;
}

bool Supervisor::read_output() {
  std::array<char, 65536> bytes{};  // A whole pipe's worth.
  const ssize_t count = read(output_pipe_.get(), bytes.data(), bytes.size());
  if (count == 0) {
    output_pipe_ = Descriptor();
  }
  output_.append(bytes.data(), std::max<ssize_t>(count, 0));
  return count > 0;
}

int Supervisor::reap() {
  if (const pid_t pid = child_->pid(); pid > 0) {
    if (own_group_) {
      kill(-pid, SIGKILL);
    }
    kill(pid, SIGKILL);
    for (const double start = steady_seconds(); !child_->has_exited(); usleep(500)) {
      if (steady_seconds() - start > kKillSeconds) {
        child_->abandon();
        break;
      }
    }
    while (output_.size() <= max_output_bytes_ && read_output()) {
    }
  }
  return child_->wait();
}

void Supervisor::fail(const std::string& what) {
  reap();
  const std::string tail = output_.substr(output_.size() - std::min(output_.size(), kTailBytes));
  std::vector<std::string_view> lines = split(tail, '\n');
  lines.erase(lines.begin(), lines.end() - std::min(std::ssize(lines), kTailLines));
  throw Error("the process " + what +
              (lines.empty() ? "" : ". Its output ended:\n| " + join(lines, "\n| ")));
}

}  // namespace perfgate
