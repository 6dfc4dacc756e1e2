#include "workloads/injection.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "workloads/peak_memory.h"

namespace gate_bench {
namespace {

using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

Nanoseconds clock_read_time() {
  constexpr int kReads = 100;
  Nanoseconds least = Nanoseconds::max();
  for (int trial = 0; trial < 10; ++trial) {
    const auto start = Clock::now();
    auto end = start;
    for (int read = 0; read < kReads; ++read) {
      end = Clock::now();
    }
    least = std::min(least, Nanoseconds(end - start) / kReads);
  }
  return least;
}

/// Times each step, and spins for a fraction of that time. Unchanged code runs inside it too, with
/// a fraction of zero, so the clock reads add nothing to the difference.
class SlowStep {
 public:
  SlowStep(Step step, double fraction) : step_(std::move(step)), fraction_(fraction) {}

  void operator()() {
    const auto start = Clock::now();
    step_();
    const auto end = Clock::now();
    // Half of each of the two reads lies outside the interval.
    debt_ += fraction_ * (end - start + read_time_);
    if (debt_ < kShortestSpin) {
      return;
    }
    auto now = end;
    while (now - end < debt_) {
      now = Clock::now();
    }
    // Overshoot is credited to the next spin, but time lost to pre-emption is not.
    debt_ = std::max(debt_ - (now - end), -kShortestSpin);
  }

 private:
  /// Entering and leaving a spin has a cost that the clock misses, so tiny debts are saved up.
  static constexpr Nanoseconds kShortestSpin{2000};

  Step step_;
  double fraction_;
  Nanoseconds read_time_ = clock_read_time();
  Nanoseconds debt_{0};
};

Step with_higher_peak(const Workload& workload) {
  // Made first, so that it draws the same random inputs as the unchanged step.
  Step step = workload.make();
  const std::int64_t peak_bytes = measure_peak_bytes(workload.make);
  // Rounded down, so that the growth is never over 2%.
  const std::int64_t extra_bytes = peak_bytes / 50;
  if (extra_bytes == 0) {
    throw std::runtime_error(std::string(workload.name) + ": cannot add 2% to a peak of " +
                             std::to_string(peak_bytes) + " bytes");
  }
  return [step = std::move(step), extra_bytes] {
    const at::Tensor held = at::empty({extra_bytes}, at::kByte);
    step();
  };
}

Step with_leak(Step step) {
  return [step = std::move(step), kept = std::vector<at::Tensor>()]() mutable {
    step();
    kept.push_back(at::empty({1}));
  };
}

}  // namespace

Injection parse_injection(std::string_view text) {
  Injection injection{.peak = text == "peak", .leak = text == "leak", .kind = text == "kind"};
  if (injection.peak || injection.leak || injection.kind || text == "none") {
    return injection;
  }
  if (text.starts_with("slow")) {
    const std::string digits(text.substr(text.starts_with("slow:") ? 5 : 4));
    const char* last = digits.data() + digits.size();
    const auto [end, error] = std::from_chars(digits.data(), last, injection.slow_percent);
    if (error == std::errc() && end == last && injection.slow_percent > 0) {
      return injection;
    }
  }
  throw std::invalid_argument("unknown injection '" + std::string(text) +
                              "': choose none, slow:PERCENT, peak, leak or kind");
}

Injection selected_injection() {
  const auto program = std::filesystem::read_symlink("/proc/self/exe");
  if (program.stem() == "gate_cases" && program.has_extension()) {
    return parse_injection(program.extension().string().substr(1));
  }
  const char* text = std::getenv("BENCH_INJECT");
  return parse_injection(text == nullptr ? "none" : text);
}

Step with_slowdown(Step step, int percent) { return SlowStep(std::move(step), percent / 100.0); }

Step make_injected_step(const Workload& workload, const Injection& injection) {
  Step step =
      injection.peak && workload.uses_tensors ? with_higher_peak(workload) : workload.make();
  if (injection.leak && workload.uses_tensors) {
    step = with_leak(std::move(step));
  }
  return with_slowdown(std::move(step), injection.slow_percent);
}

}  // namespace gate_bench
