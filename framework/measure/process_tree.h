#pragma once

// This process's threads and children.

#include <sched.h>
#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace perfgate {

/// These two allocate nothing if there are none, so the heap of a process that is alone does not
/// follow the load.
std::vector<pid_t> list_other_threads();
std::vector<pid_t> list_descendants();

/// For one that has just ended, those of this thread.
cpu_set_t cores_of(pid_t id);

/// These are of all its threads, and of the children that it has waited for.
std::int64_t process_ns();
std::int64_t count_page_faults();
/// How often they gave up a core to wait.
std::int64_t count_sleeps();

}  // namespace perfgate
