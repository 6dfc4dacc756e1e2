#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "measure/clock.h"
#include "measure/device.h"
#include "model/measurement.h"

namespace perfgate {

/// Time passes only when a test says so, apart from a little for each reading, which ends a spin.
struct FakeClock : Clock {
  static constexpr std::int64_t kReadingNs = 20;

  std::int64_t now_ns() override { return now += kReadingNs; }
  std::int64_t preempted_ns() override { return preempted; }
  void sleep(std::int64_t nanoseconds) override { now += nanoseconds; }
  void mark_crowd() override { own_wait = helper_ns = helper_wait = 0; }
  OwnWait own_part_of(std::int64_t /*waited_ns*/) override {
    return {own_wait, own_wait > 0, helper_ns, helper_wait};
  }
  bool crowd_outnumbers_cores() override { return has_threads; }

  void preempt(std::int64_t nanoseconds) {
    now += nanoseconds;
    preempted += nanoseconds;
  }
  void wait_behind_own_thread(std::int64_t nanoseconds) {
    preempt(nanoseconds);
    own_wait += nanoseconds;
    has_threads = true;
  }

  std::int64_t now = 0;
  std::int64_t preempted = 0;
  std::int64_t own_wait = 0;  ///< These two are since the mark.
  std::int64_t helper_ns = 0;
  std::int64_t helper_wait = 0;
  bool has_threads = false;
};

/// A synchronous device, whose memory is what a test allocates on it.
struct FakeDevice : Device {
  [[nodiscard]] std::string id() const override { return "fake"; }
  void describe(Environment& /*environment*/) const override {}
  MemoryState memory() override { return state; }
  void reset_peak() override { state.peak_bytes = state.live_bytes; }
  void push_range(const std::string& name) override { ranges.push_back(name); }
  void pop_range() override { ranges.pop_back(); }

  void allocate(std::int64_t bytes) {
    state.live_bytes += bytes;
    state.peak_bytes = std::max(state.peak_bytes, state.live_bytes);
    ++state.allocations;
  }
  void release(std::int64_t bytes) { state.live_bytes -= bytes; }

  MemoryState state;
  std::vector<std::string> ranges;  ///< Those that are open.
};

/// One stream that works while the host goes on.
struct FakeGpu : FakeDevice {
  static constexpr double kRatedMhz = 2000;
  static constexpr std::int64_t kFlushNs = 300'000;

  explicit FakeGpu(FakeClock& host) : clock(&host) {}

  [[nodiscard]] bool asynchronous() const override { return true; }
  void synchronize() override { clock->now = std::max(clock->now, busy_until); }
  void mark_start() override { start = std::max(clock->now, busy_until); }
  void mark_stop() override { stop = std::max(clock->now, busy_until); }
  double marked_ns() override { return static_cast<double>(stop - start); }
  void flush_cache() override {
    launch(kFlushNs);
    cache_is_cold = true;
  }

  void occupy(double nanoseconds) override { queue(nanoseconds, "spin"); }
  double read_clock_mhz() override {
    queue(10'000, kClockKernel);
    synchronize();
    return kRatedMhz * speed();
  }
  std::map<std::string, Loop> make_probes() override {
    const Loop probe = [this](std::int64_t count) { launch(count * 4'000, "probe"); };
    return {{series::kDeviceArithmetic, probe}, {series::kDeviceMemory, probe}};
  }
  std::vector<KernelRun> trace_kernels(const std::function<void()>& action) override {
    runs.clear();
    launch_ns *= 2;  // As a profiler does, and for good.
    action();
    return gives_durations ? runs : std::vector<KernelRun>{};
  }

  /// `kernel_ns` is at the rated clock.
  void launch(std::int64_t kernel_ns, const std::string& name = "kernel") {
    queue(static_cast<double>(kernel_ns) / speed(), name);
    cache_is_cold = false;
  }

  void queue(double nanoseconds, const std::string& name) {
    clock->now += launch_ns;
    const std::int64_t begin = std::max(busy_until, clock->now);
    busy_until = begin + std::llround(nanoseconds);
    runs.push_back({name, begin, busy_until});
  }

  FakeClock* clock;
  std::function<double()> speed = [] { return 1.0; };
  std::int64_t launch_ns = 5'000;
  bool gives_durations = true;
  std::vector<KernelRun> runs;
  std::int64_t busy_until = 0;  ///< When its queued work ends.
  std::int64_t start = 0;
  std::int64_t stop = 0;
  bool cache_is_cold = false;
};

}  // namespace perfgate
