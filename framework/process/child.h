#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "io/error.h"
#include "io/files.h"

namespace perfgate {

class NoSuchProgram : public Error {
 public:
  using Error::Error;
};

struct Spawn {
  std::vector<std::string> command{};  ///< A program without a slash is looked for on the PATH.
  std::vector<std::string> environment{};
  /// Each is a descriptor of this process, and its number in the new one.
  std::vector<std::pair<int, int>> descriptors{};
  std::filesystem::path folder{};
  bool own_group = true;
  std::filesystem::path file{};  ///< If set, it is run in place of the program that is named.
};

/// A process that is killed with this object.
class Child {
 public:
  /// Forks. The child calls `body`, which must exec or exit, and dies when the calling thread ends.
  /// If this process may have threads, it must make only system calls.
  explicit Child(const std::function<void()>& body);
  /// Unlike a fork, this costs the same however much memory this process holds.
  explicit Child(Spawn spawn);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Negative once it has been waited for.
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool has_exited() const;
  /// Gives the wait status, or 0 if it has been waited for before.
  int wait();
  /// Gives up on a process that a kill did not end.
  void abandon() { pid_ = -1; }

 private:
  pid_t pid_ = -1;
};

/// For a wait status: "exited with code 1", "crashed (signal 11, Segmentation fault)" and the like.
std::string describe_exit(int status);
/// Whether the wait status is that of a fault in the process's own code.
bool is_crash(int status);

/// An exec closes both ends.
struct Pipe {
  Descriptor reader;
  Descriptor writer;
};
Pipe make_pipe();

/// A name without a slash is looked for on the PATH. Throws an Error if it cannot be run.
std::filesystem::path find_program(const std::string& name);

/// As exec takes them, with a null at the end.
std::vector<char*> pointers_to(std::vector<std::string>& strings);

}  // namespace perfgate
