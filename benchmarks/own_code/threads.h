#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>

namespace own_code {

/// Arithmetic that takes about this many microseconds on the machine of the documented figures.
inline void compute(std::int64_t microseconds) {
  std::uint64_t state = 1;
  for (std::int64_t round = 0; round < microseconds * 1000; ++round) {
    state = state * 6364136223846793005U + 1;
    asm volatile("" : "+r"(state));
  }
}

/// A second thread, which sleeps while it has no task.
class Helper {
 public:
  /// Waits for the task before.
  void begin(std::function<void()> task) {
    wait();
    const std::scoped_lock lock(mutex_);
    task_ = std::move(task);
    changed_.notify_all();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !task_; });
  }

  /// Runs `part` with 0 on the calling thread, and with 1 on this.
  void run_both(const std::function<void(int)>& part) {
    begin([&] { part(1); });
    part(0);
    wait();
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return static_cast<bool>(task_); })) {
      lock.unlock();
      task_();
      lock.lock();
      task_ = {};
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::function<void()> task_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

}  // namespace own_code
