#include "measure/clock.h"

#include <fcntl.h>

#include <chrono>
#include <thread>

namespace perfgate {

SystemClock::SystemClock()
    : scheduler_statistics_(open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC)) {}

std::int64_t SystemClock::now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::int64_t SystemClock::preempted_ns() { return read_wait_ns(scheduler_statistics_.get()); }

void SystemClock::sleep(std::int64_t nanoseconds) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(nanoseconds));
}

}  // namespace perfgate
