#include "sources/ops/engine/timing.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>

#include "measure/stopwatch.h"

namespace perfgate::ops {
namespace {

constexpr double kBytesPerMib = 1 << 20;
constexpr double kNsPerMs = 1e6;

/// The warm-up or the measurement.
struct Phase {
  const char* range;
  Samples PassResult::* samples;
  std::int64_t calls;
};

/// The forward or the backward one.
struct Pass {
  void (Passes::*run)();
  std::string label;
  PassResult* result;
};

/// The modes run the same iterations, and differ in what they put round each pass.
class Timer {
 public:
  Timer(Passes& passes, const Bench& bench, const RunOptions& options, const std::string& label,
        Result& result)
      : passes_(&passes),
        bench_(bench),
        flush_(options.flush_l2 && bench.device->asynchronous()),
        with_backward_(options.backward),
        forward_{&Passes::forward, label + "|forward", &result.forward},
        backward_{&Passes::backward, label + "|backward", &result.backward} {}

  /// Counts memory in a pass's first call only, which is cold anyway.
  void discrete(const Phase& phase) {
    Device& device = *bench_.device;
    iterate(phase, backward_, [&](const Pass& pass) {
      const bool first = !pass.result->peak_bytes;
      if (flush_) {
        device.flush_cache();
      }
      device.set_counting(first);
      const auto stop_counting = c10::make_scope_exit([&] { device.set_counting(false); });
      settle();
      const std::int64_t live_bytes = first ? device.memory().live_bytes : 0;
      add(phase, pass, time_ms(phase, pass, [&] { run(pass); }));
      if (first) {
        pass.result->peak_bytes = device.memory().peak_bytes - live_bytes;
      }
    });
  }

  /// What cannot be left out of a loop is timed in a loop of its own, and subtracted.
  void continuous(const Phase& phase) {
    const auto mean_ms = [&](const Phase& loop, const Pass& last, const auto& call) {
      settle();
      return time_ms(loop, last, [&] { iterate(loop, last, call); }) /
             static_cast<double>(loop.calls);
    };
    const Phase overhead{"perfgate_restore", phase.samples, phase.calls};
    double before_ms = passes_->in_place() ? mean_ms(overhead, forward_, [](const Pass&) {}) : 0;
    for (const Pass* last :
         with_backward_ ? std::vector{&forward_, &backward_} : std::vector{&forward_}) {
      const double until_ms = mean_ms(phase, *last, [&](const Pass& pass) { run(pass); });
      add(phase, *last, std::max(until_ms - std::exchange(before_ms, until_ms), 0.0));
    }
  }

  void continuous_events(const Phase& phase) {
    std::vector<std::tuple<const Pass*, std::size_t, std::size_t>> spans;
    settle();
    iterate(phase, backward_, [&](const Pass& pass) {
      const auto ranges = open_ranges(phase, pass);
      const std::size_t from = bench_.events->record();
      run(pass);
      spans.emplace_back(&pass, from, bench_.events->record());
    });
    bench_.device->synchronize();
    for (const auto& [pass, from, to] : spans) {
      add(phase, *pass, bench_.events->between_ms(from, to));
    }
  }

 private:
  /// Hands `call` each iteration's passes, up to `last`.
  void iterate(const Phase& phase, const Pass& last, const auto& call) {
    for (std::int64_t done = 0; done < phase.calls; ++done) {
      passes_->restore();
      call(forward_);
      if (&last == &backward_ && with_backward_) {
        with_backward_ = passes_->begin_backward();
        if (with_backward_) {
          call(backward_);
        }
      }
      passes_->release();
    }
  }

  void run(const Pass& pass) const { (passes_->*pass.run)(); }

  void settle() const {
    bench_.device->synchronize();
    bench_.device->reset_peak();
  }

  void add(const Phase& phase, const Pass& pass, double time_ms) const {
    const auto peak = bench_.device->asynchronous() ? bench_.device->memory().peak_bytes : 0;
    Samples& samples = pass.result->*phase.samples;
    samples.time_ms.push_back(time_ms);
    samples.gpu_memory_mib.push_back(static_cast<double>(peak) / kBytesPerMib);
  }

  /// Two profiler ranges: the phase's, and inside it the case's.
  [[nodiscard]] c10::scope_exit<std::function<void()>> open_ranges(const Phase& phase,
                                                                   const Pass& pass) const {
    bench_.device->push_range(phase.range);
    bench_.device->push_range(pass.label);
    return c10::scope_exit<std::function<void()>>([this] {
      bench_.device->pop_range();
      bench_.device->pop_range();
    });
  }

  [[nodiscard]] double time_ms(const Phase& phase, const Pass& pass, const auto& work) const {
    const auto ranges = open_ranges(phase, pass);
    const Stopwatch stopwatch(*bench_.device, *bench_.clock, Stopwatch::Watch::kQueue);
    work();
    return stopwatch.stop().host_ns / kNsPerMs;
  }

  Passes* passes_;
  Bench bench_;
  bool flush_;
  bool with_backward_;  ///< Turns false once the first call shows that there is no gradient.
  Pass forward_;
  Pass backward_;
};

}  // namespace

void time_passes(Passes& passes, const Bench& bench, const RunOptions& options,
                 const std::string& label, Result& result) {
  Timer timer(passes, bench, options, label, result);
  auto mode = &Timer::discrete;
  if (options.mode == ExecMode::kContinuous) {
    mode = &Timer::continuous;
  } else if (options.mode == ExecMode::kContinuousEvents && bench.device->asynchronous()) {
    mode = &Timer::continuous_events;
  }
  const char* const warmup_range = "perfgate_warmup";
  if (mode != &Timer::discrete) {  // Memory is counted in a call of its own.
    timer.discrete({warmup_range, &PassResult::warmup, 1});
    result.forward.warmup = result.backward.warmup = {};
  }
  for (const Phase& phase : {Phase{warmup_range, &PassResult::warmup, options.warmup},
                             Phase{kMeasureRange, &PassResult::measure, options.iterations}}) {
    if (phase.calls > 0) {
      (timer.*mode)(phase);
    }
  }
}

}  // namespace perfgate::ops
