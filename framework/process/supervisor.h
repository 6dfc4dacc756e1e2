#pragma once

#include <sched.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "process/channel.h"
#include "process/child.h"

namespace perfgate {

inline constexpr double kNoTimeout = std::numeric_limits<double>::infinity();

/// What to run. It gets no input, and no shell sees its words.
struct Program {
  enum class Output : std::uint8_t {
    kKept,    ///< Both streams. The program has a process group of its own, which ends with it.
    kAnswer,  ///< Standard output is kept, and standard error is this process's.
    kQuietAnswer,  ///< Standard output is kept, and standard error is dropped.
    kShown,        ///< Both are this process's.
  };

  std::vector<std::string> command{};
  std::filesystem::path file{};  ///< As in a Spawn.
  /// In place of a command: runs in a copy of this process, which must have started no threads or
  /// CUDA. It gives the exit code, and must not throw.
  std::function<int(Channel&)> body{};
  Output output = Output::kKept;
  /// Its children end with it, whatever its output. It cannot read the terminal then.
  bool own_group = false;
  std::size_t max_output_bytes = 16 << 20;
  /// "NAME=value", over this process's own variables but those that start with one of `withheld`.
  std::vector<std::string> variables{};
  std::vector<std::string> withheld{};
  std::filesystem::path folder{};
  /// If set, a command gets a channel, which Channel::inherit() finds by this name.
  const char* channel_variable = nullptr;
};

/// Runs a program, which is killed with this object, and if this process dies. Each wait throws an
/// Error if the program floods its output or outlasts the timeout; `if_late` is the advice for
/// that.
class Supervisor {
 public:
  explicit Supervisor(Program program);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  Channel& channel() { return channel_; }
  /// Has receive() call this at once, and then about twice a second.
  void while_receiving(std::function<void()> call) { while_receiving_ = std::move(call); }
  /// Empty once the program has closed its channel or ended.
  std::optional<Envelope> receive(double timeout_seconds, std::string_view if_late = "");
  /// Gives the wait status.
  int wait(double timeout_seconds = kNoTimeout, std::string_view if_late = "");
  /// Ends the program, and throws an Error that says what it did and how its output ended.
  [[noreturn]] void fail(const std::string& what);

  [[nodiscard]] const std::string& output() const { return output_; }
  /// Confines its main thread to the n-th core that it may use, counting round; or frees it.
  void pin_to_core(std::optional<std::size_t> n) const;

 private:
  /// Drains the output meanwhile. True if `descriptor` has something to read.
  bool poll_for(int milliseconds, int descriptor);
  void check_deadline(double start, double timeout_seconds, std::string_view if_late);
  bool read_output();
  /// Kills what is left, and gives the wait status.
  int reap();

  std::optional<Child> child_;
  mutable std::optional<cpu_set_t> own_cores_;  ///< Its main thread's, before it was first pinned.
  bool own_group_;
  std::size_t max_output_bytes_;
  Descriptor lifeline_;  ///< Nothing is written to it.
  Channel channel_;
  Descriptor output_pipe_;
  std::string output_;
  std::function<void()> while_receiving_ = [] {};
};

}  // namespace perfgate
