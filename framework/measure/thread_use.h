#pragma once

// How many cores a process keeps busy, as it would on an idle machine.

#include <sched.h>
#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <vector>

namespace perfgate {

struct ThreadUse {
  double own_cores = 0;    ///< Those of the calling thread.
  double other_cores = 0;  ///< Those of the other threads, and of children.
  double working_threads = 0;
};

/// On a GPU, autograd's thread holds a backward pass's results until it is next scheduled.
void let_autograd_finish();

/// Adds up stretches of time, each from start() to stop(). A busy machine gives a thread less than
/// it wants, so one that never slept counts as a whole core, whatever it got, as far as there
/// are cores.
class ThreadMeter {
 public:
  /// On a GPU, the calling thread and autograd's may wait for it by spinning, as the driver's own
  /// threads do. They count as one core together.
  explicit ThreadMeter(bool on_gpu);

  void start();
  /// `ns` is the stretch's length, without what other processes took of it.
  void stop(double ns);
  [[nodiscard]] ThreadUse use() const;

 private:
  enum class Role : std::uint8_t { kOwn, kThread, kChild, kOfGpu };
  struct Member {
    pid_t id;
    clockid_t clock;
    Role role;
    bool never_slept = true;
    std::int64_t sleeps = 0;  ///< Before the stretch.
    std::int64_t busy_ns = 0;
  };

  /// Adds each clock's reading, or takes it away.
  void read_clocks(int sign);

  bool on_gpu_;
  std::vector<Member> members_;
  cpu_set_t cores_{};             ///< Those that any of them may use.
  std::int64_t unlisted_ns_ = 0;  ///< Of the threads and children that came and went.
  std::int64_t stretches_ = 0;
  double ns_ = 0;
};

}  // namespace perfgate
