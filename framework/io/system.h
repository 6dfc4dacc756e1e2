#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <string>

namespace perfgate {

/// Empty if it is not set.
std::string environment_variable(const char* name);

/// Seconds since an arbitrary moment.
double steady_seconds();
/// Zero for that of a thread or process which has ended. A signal's handler may call these two.
std::int64_t read_clock_ns(clockid_t clock);
/// The clock of the processor time of one of this process's threads.
clockid_t clock_of_thread(pid_t thread);
/// ISO 8601, to the millisecond, so that it sorts as text.
std::string utc_text(std::chrono::system_clock::time_point time = std::chrono::system_clock::now());

/// Whether the descriptor leads to a terminal that can redraw a line.
bool is_terminal(int descriptor);
/// On a terminal, unless NO_COLOR is set to anything.
bool wants_colour(int descriptor);

}  // namespace perfgate
