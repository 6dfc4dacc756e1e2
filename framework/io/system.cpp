#include "io/system.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include <cstdlib>

namespace perfgate {

std::string environment_variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::int64_t read_clock_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

clockid_t clock_of_thread(pid_t thread) {
  constexpr unsigned kThreadClock = 6;  // As pthread_getcpuclockid() makes one.
  return static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | kThreadClock);
}

std::string utc_text(std::chrono::system_clock::time_point time) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(whole)),
                     (time - whole) / std::chrono::milliseconds(1));
}

bool is_terminal(int descriptor) {
  return isatty(descriptor) != 0 && environment_variable("TERM") != "dumb";
}

bool wants_colour(int descriptor) {
  return is_terminal(descriptor) && environment_variable("NO_COLOR").empty();
}

}  // namespace perfgate
