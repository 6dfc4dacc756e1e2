#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/files.h"
#include "run/channel.h"

namespace perfgate {

/// A worker process, with its output captured. It and its children are killed with this object, and
/// it is killed if this process dies.
class Process {
 public:
  /// `variables` are "NAME=value". GTEST_* and PERFGATE_* are not inherited.
  Process(const std::filesystem::path& program, const std::vector<std::string>& arguments,
          const std::vector<std::string>& variables);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void send(const Message& message) { channel_->send(message); }
  /// Throws an Error, with the end of the output, if the process ends or is silent for too long.
  Message receive(double timeout_seconds);
  /// Lets a finished process run its destructors. Throws an Error if it crashes or hangs in them.
  void wait_for_exit(double timeout_seconds);

  /// Confines its main thread to the n-th core that it may use, counting round.
  void pin_to_core(std::size_t n) const;

 private:
  /// Drains the output meanwhile. True if `descriptor` has something to read.
  bool poll_for(int milliseconds, int descriptor);
  [[nodiscard]] bool has_exited() const;
  /// False at the deadline.
  bool await_exit(double deadline);
  void read_output();
  /// Kills what is left, and gives the wait status.
  int reap();
  [[noreturn]] void fail(const std::string& what);

  pid_t pid_ = -1;
  std::optional<Channel> channel_;
  Descriptor output_;
  std::string output_tail_;
};

}  // namespace perfgate
