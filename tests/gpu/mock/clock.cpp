#include "clock.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <mutex>
#include <optional>

#include "behaviour.h"

namespace mock_gpu {
namespace {

constexpr std::int64_t kNsPerSecond = 1'000'000'000;
/// As long as a slice, so that perfgate does not try to fill one with ever more calls.
constexpr std::int64_t kComputingNs = 1'000'000;

class SimulatedTime {
 public:
  std::int64_t now() {
    const std::scoped_lock lock(mutex_);
    return now_ns_;
  }

  /// As the program reads it.
  std::int64_t read() {
    const std::scoped_lock lock(mutex_);
    now_ns_ += worked_ ? 0 : kComputingNs;
    worked_ = false;
    return now_ns_;
  }

  void spend(std::int64_t nanoseconds) {
    const std::scoped_lock lock(mutex_);
    now_ns_ += nanoseconds;
  }

  /// Gives the real time before which the caller is not to go on.
  std::int64_t work_until(std::int64_t time_ns) {
    const std::scoped_lock lock(mutex_);
    now_ns_ = std::max(now_ns_, time_ns);
    worked_ = true;
    return lead_ns_ ? now_ns_ - *lead_ns_ : 0;
  }

  void keep_to_real_time(bool on) {
    const std::scoped_lock lock(mutex_);
    lead_ns_ = on ? std::optional(now_ns_ - real_ns()) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::int64_t now_ns_ = real_ns();
  bool worked_ = true;
  std::optional<std::int64_t> lead_ns_;  ///< Over the real time, which it is not to increase.
};

/// Others, such as Kineto's and those of a program that only starts workers, keep the real clock.
constinit thread_local bool thread_is_simulated = false;

/// Null where the clock is real. The calling thread reads it from now on.
SimulatedTime* enter_simulated_time() {
  static SimulatedTime time;
  thread_is_simulated = behaviour().real_clock == 0;
  return thread_is_simulated ? &time : nullptr;
}

void sleep_until(std::int64_t time_ns) {
  const timespec until{time_ns / kNsPerSecond, time_ns % kNsPerSecond};
  while (real_ns() < time_ns) {
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
  }
}

}  // namespace

std::int64_t real_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * kNsPerSecond + time.tv_nsec;
}

std::int64_t now_ns() {
  SimulatedTime* const time = enter_simulated_time();
  return time != nullptr ? time->now() : real_ns();
}

void spend(std::int64_t nanoseconds) {
  if (SimulatedTime* const time = enter_simulated_time()) {
    time->spend(nanoseconds);
  }
}

void work_until(std::int64_t time_ns) {
  if (SimulatedTime* const time = enter_simulated_time()) {
    sleep_until(time->work_until(time_ns));
  } else {
    while (real_ns() < time_ns) {  // A driver spins too.
    }
  }
}

void keep_to_real_time(bool on) {
  if (SimulatedTime* const time = enter_simulated_time()) {
    time->keep_to_real_time(on);
  }
}

}  // namespace mock_gpu

std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  using namespace mock_gpu;
  return time_point(nanoseconds(thread_is_simulated ? enter_simulated_time()->read() : real_ns()));
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved names.
extern "C" int nanosleep(const timespec* duration, timespec* left) {
  using namespace mock_gpu;
  if (thread_is_simulated) {
    work_until(now_ns() + duration->tv_sec * kNsPerSecond + duration->tv_nsec);
    return 0;
  }
  const int error = clock_nanosleep(CLOCK_MONOTONIC, 0, duration, left);
  errno = error == 0 ? errno : error;
  return error == 0 ? 0 : -1;
}
