#pragma once

// The kernel tells how long a thread has waited for a core, but not behind whom. This works out how
// much of that wait it would have had on an idle machine too, from the processor time of the other
// threads and the children of its process.

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <vector>

namespace perfgate {

struct OwnWait {
  std::int64_t ns = 0;
  bool lacks_cores = false;    ///< More of the process's threads were at work than it has cores.
  std::int64_t helper_ns = 0;  ///< The processor time of the busiest other thread or child.
  /// The longest that another thread waited for a core, if the process had cores enough.
  std::int64_t helper_wait_ns = 0;
};

/// How long a thread has waited for a core in all, from its open file `schedstat`.
std::int64_t read_wait_ns(int statistics);

/// The least time in which `cores` could run threads that have used `busy_ns` each, and `rest_ns`
/// of work whose threads are unknown. A thread may have spun only because a stranger kept another
/// from its core, so each counts for no more than that time: threads that have a core each need
/// none.
std::int64_t time_on_cores(std::vector<std::int64_t> busy_ns, std::int64_t rest_ns, int cores);

/// Only the thread that constructs it may use it.
class Crowd {
 public:
  Crowd() { list_members(); }

  void mark();
  /// The part of `waited_ns`, this thread's wait since the mark, that is the process's own doing.
  OwnWait own_part_of(std::int64_t waited_ns);
  /// Whether the process has more threads and children than this thread has cores.
  bool outnumbers_cores();

 private:
  /// Another thread, or a child with all of its threads.
  struct Member {
    pid_t id;
    clockid_t clock;
    bool is_thread;
    std::int64_t marked_ns = 0;
    std::int64_t marked_wait_ns = 0;
    std::int64_t busy_ns = 0;
  };

  void list_members();
  [[nodiscard]] std::int64_t time_needed(std::int64_t own_ns, std::int64_t rest_ns) const;

  std::vector<Member> members_;
  std::int64_t next_listing_ns_ = 0;
  std::int64_t marked_at_ns_ = 0;
  std::int64_t marked_own_ns_ = 0;
  std::int64_t marked_all_ns_ = 0;
};

}  // namespace perfgate
