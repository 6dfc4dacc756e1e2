#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "measure/clock.h"
#include "measure/device.h"

namespace perfgate {

/// Time passes only when a test says so, apart from a little for each reading, which ends a spin.
struct FakeClock : Clock {
  static constexpr std::int64_t kReadingNs = 20;

  std::int64_t now_ns() override { return now += kReadingNs; }
  std::int64_t preempted_ns() override { return preempted; }

  void preempt(std::int64_t nanoseconds) {
    now += nanoseconds;
    preempted += nanoseconds;
  }

  std::int64_t now = 0;
  std::int64_t preempted = 0;
};

/// A synchronous device, whose memory is what a test allocates on it.
struct FakeDevice : Device {
  [[nodiscard]] std::string id() const override { return "fake"; }
  void describe(Environment& /*environment*/, GlobalSettings& /*settings*/) const override {}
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

/// Two streams that work while the host goes on. The marks are on the main one.
struct FakeGpu : FakeDevice {
  static constexpr std::int64_t kLaunchNs = 5'000;
  static constexpr std::int64_t kFlushNs = 300'000;

  explicit FakeGpu(FakeClock& host) : clock(&host) {}

  [[nodiscard]] bool asynchronous() const override { return true; }
  void synchronize() override { clock->now = std::max({clock->now, main_stream, side_stream}); }
  void mark_start() override { start = std::max(clock->now, main_stream); }
  void mark_stop() override { stop = std::max(clock->now, main_stream); }
  double marked_ns() override { return static_cast<double>(stop - start); }
  void flush_cache() override {
    launch(main_stream, kFlushNs);
    cache_is_cold = true;
  }

  void launch(std::int64_t& stream, std::int64_t kernel_ns) {
    clock->now += kLaunchNs;
    stream = std::max(stream, clock->now) + kernel_ns;
    cache_is_cold = false;
  }

  FakeClock* clock;
  std::int64_t main_stream = 0;  ///< When its queued work ends.
  std::int64_t side_stream = 0;
  std::int64_t start = 0;
  std::int64_t stop = 0;
  bool cache_is_cold = false;
};

}  // namespace perfgate
