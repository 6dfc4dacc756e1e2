#include "workloads/injection.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <ctime>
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

Nanoseconds thread_time() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + Nanoseconds(now.tv_nsec);
}

/// Like real work, it takes longer when the thread is pre-empted.
void work_for(Nanoseconds duration) {
  for (const Nanoseconds end = thread_time() + duration; thread_time() < end;) {
  }
}

/// Times each step, and spins for a fraction of that time. Unchanged code runs inside it too, with
/// a fraction of zero, so the clock reads add nothing to the difference.
class SlowStep {
 public:
  SlowStep(Step step, double fraction, int stall_period = 0)
      : step_(std::move(step)), fraction_(fraction), stall_period_(stall_period) {}

  void operator()() {
    const auto start = Clock::now();
    step_();
    const auto end = Clock::now();
    fastest_ = std::min<Nanoseconds>(fastest_, end - start + read_time_);
    if (++calls_ == stall_period_) {
      calls_ = 0;
      work_for(0.3 * stall_period_ * fastest_);
    }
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
  int stall_period_;
  std::int64_t calls_ = 0;
  Nanoseconds fastest_ = Nanoseconds::max();
  Nanoseconds read_time_ = clock_read_time();
  Nanoseconds debt_{0};
};

Step on_every(int period, Step step, Step other) {
  return [period, step = std::move(step), other = std::move(other), calls = 0]() mutable {
    calls = (calls + 1) % period;
    (calls == 0 ? other : step)();
  };
}

Step with_heap_leak(Step step) {
  return [step = std::move(step)] {
    step();
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): this is the leak.
    asm volatile("" : : "r"(std::malloc(64)) : "memory");
  };
}

Step with_higher_peak(const Workload& workload, int period, int percent) {
  // Made first, so that it draws the same random inputs as the unchanged step.
  Step step = workload.make();
  const std::int64_t peak_bytes = measure_peak_bytes(workload.make);
  // Rounded down, so that the growth is never over 2%.
  const std::int64_t extra_bytes = peak_bytes * percent / 100;
  if (extra_bytes == 0) {
    throw std::runtime_error(std::string(workload.name) + ": cannot add 2% to a peak of " +
                             std::to_string(peak_bytes) + " bytes");
  }
  return on_every(period, step, [step, extra_bytes] {
    const at::Tensor held = at::empty({extra_bytes}, at::kByte);
    step();
  });
}

Step with_leak(Step step) {
  return [step = std::move(step), kept = std::vector<at::Tensor>()]() mutable {
    step();
    kept.push_back(at::empty({1}));
  };
}

}  // namespace

Injection parse_injection(std::string_view text) {
  Injection injection;
  for (const auto& [name, flag] : {std::pair("peak", &injection.peak),
                                   {"leak", &injection.leak},
                                   {"kind", &injection.kind},
                                   {"startup", &injection.startup},
                                   {"heap_leak", &injection.heap_leak},
                                   {"rare_peak", &injection.rare_peak},
                                   {"rare_leak", &injection.rare_leak}}) {
    if (text == name) {
      *flag = true;
      return injection;
    }
  }
  for (const auto& [name, number] :
       {std::pair<std::string_view, int*>("slow", &injection.slow_percent),
        {"stall", &injection.stall_period}}) {
    if (text.starts_with(name)) {
      const std::string digits(text.substr(name.size() + (text.find(':') == name.size() ? 1 : 0)));
      const char* last = digits.data() + digits.size();
      const auto [end, error] = std::from_chars(digits.data(), last, *number);
      if (error == std::errc() && end == last && *number > 0) {
        return injection;
      }
    }
  }
  if (text == "none") {
    return injection;
  }
  throw std::invalid_argument("unknown injection '" + std::string(text) +
                              "': choose none, slow:PERCENT, stall:PERIOD, startup, peak, "
                              "rare_peak, leak, heap_leak, rare_leak or kind");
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
  Step step;
  if (workload.uses_tensors && (injection.peak || injection.rare_peak)) {
    step = injection.peak ? with_higher_peak(workload, 1, 2) : with_higher_peak(workload, 100, 100);
  } else {
    step = workload.make();
  }
  if (injection.leak && workload.uses_tensors) {
    step = with_leak(std::move(step));
  }
  if (injection.heap_leak || injection.rare_leak) {
    step = on_every(injection.heap_leak ? 1 : 100, step, with_heap_leak(step));
  }
  return SlowStep(std::move(step), injection.slow_percent / 100.0, injection.stall_period);
}

Step with_startup(const Step& step, bool built_in, const Injection& injection) {
  constexpr std::chrono::milliseconds kStartup{50};
  return [=, doubled = injection.startup, first = true]() mutable {
    if (!std::exchange(first, false)) {
      step();
      return;
    }
    const Nanoseconds start = thread_time();
    work_for(kStartup * (built_in ? 1 : 0));
    step();
    work_for(std::max<Nanoseconds>(thread_time() - start, kStartup) * (doubled ? 1 : 0));
  };
}

}  // namespace gate_bench
