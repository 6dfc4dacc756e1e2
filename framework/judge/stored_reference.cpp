#include <algorithm>
#include <cmath>

#include "judge/control.h"
#include "judge/reference.h"
#include "judge/summary.h"
#include "judge/time_metrics.h"

namespace perfgate {
namespace {

/// The backstop fails a case that is slower than every probe explains, by this much or by the
/// threshold if that is more.
constexpr double kBackstopMargin = 0.35;

/// Puts both sides' ratios to the control on the scale of the metric's own values.
void add_samples(const std::vector<Reading>& readings, const Control& control, Metric& metric) {
  constexpr int kDigits = 5;
  const double scale = *metric.baseline / std::exp(mean(logs(control.ratios)));
  for (const double ratio : control.ratios) {
    metric.baseline_samples.push_back(round_to_digits(scale * ratio, kDigits));
  }
  for (const Reading& reading : readings) {
    metric.samples.push_back(round_to_digits(scale * std::exp(reading.log_ratio), kDigits));
  }
}

Metric unjudged_time(const char* name, const std::vector<Rounds>& rounds, bool shown_only) {
  const std::vector<double> times = process_times(rounds, series::kCase);
  return {.name = name,
          .unit = Unit::kNanoseconds,
          .shown_only = shown_only,
          .current = central_mean(times),
          .samples = times};
}

/// The replay if every process could run it, and otherwise the probes.
const Control& choose_control(const std::vector<Rounds>& processes, const TimeBaseline& time,
                              bool allow_replay) {
  const bool replayed = processes.front().contains(series::kReplay);
  return allow_replay && replayed && time.replay ? *time.replay : time.probes;
}

/// With the backstop, where the control is a replay.
std::vector<Metric> judge_clocks(const std::vector<Timings>& processes, const Baseline& baseline,
                                 bool allow_replay, const Policy& policy, bool final_test) {
  std::vector<Metric> metrics;
  std::vector<Metric> backstops;
  for (const MetricKind& clock : clocks()) {
    const std::vector<Rounds> rounds = rounds_by(processes, clock.rounds);
    const TimeBaseline* const time = baseline.find_clock(clock.name);
    if (rounds.empty()) {
      continue;
    }
    if (time == nullptr) {
      if (clock.rounds == &Timings::kernel_rounds) {
        // Only a launch-bound case cannot do without.
        const bool shown_only = policy.advisory || !processes.back().launch_bound;
        metrics.push_back(unjudged_time(clock.name, rounds, shown_only));
      }
      continue;
    }
    const Control& control = choose_control(rounds, *time, allow_replay);
    const auto readings =
        read_each(rounds, [&](const Rounds& one) { return read_against(one, *time, control); });
    const Metric decided =
        decide_time(estimate_change(readings, logs(control.ratios), control.probe_share()),
                    clock_test(processes.front(), policy, final_test));
    metrics.push_back(in_nanoseconds(decided, clock.name, time->step_ns(), policy));
    add_samples(readings, control, metrics.back());

    if (time == &baseline.time && events_miss_the_work(baseline)) {
      metrics.back().shown_only = true;
    } else if (&control != &time->probes && clock.rounds != &Timings::host_rounds) {
      const auto raw =
          read_each(rounds, [&](const Rounds& one) { return read_backstop(one, *time); });
      const double margin = std::max(kBackstopMargin, policy.threshold);
      const double share = baseline.kernel_time ? 0.5 : 1;
      const Metric limited = decide_limit(estimate_change(raw, logs(time->probes.ratios)),
                                          limit_test(margin, share, policy, final_test));
      backstops.push_back(in_nanoseconds(limited, metric::kBackstop, time->step_ns(), policy));
    }
  }
  if (!backstops.empty()) {
    metrics.push_back(std::ranges::min(backstops, {}, &Metric::verdict));
  }
  return metrics;
}

}  // namespace

const Counts* StoredReference::counts(Scope scope) const {
  if (scope == Scope::kTime) {
    return time.get();
  }
  return scope == Scope::kMemory ? memory.get() : work.get();
}

std::optional<TimeSummary> StoredReference::summary() const {
  if (!time) {
    return std::nullopt;
  }
  const auto& series_ns = time->time.series_ns;
  const auto twin = series_ns.find(series::kTwin);
  return TimeSummary{
      time->time.step_ns(), twin == series_ns.end() ? std::nullopt : std::optional(twin->second),
      time->profile,        time->kernels,
      time->gpu_clock_mhz,  time->call_summary,
      time->own_wait_share};
}

double StoredReference::probe_share() const {
  double largest = 0;
  for (const MetricKind& clock : clocks()) {
    if (const TimeBaseline* const stored = time ? time->find_clock(clock.name) : nullptr) {
      largest =
          std::max(largest, allow_replay && stored->replay ? stored->replay->probe_share() : 1);
    }
  }
  return largest;
}

std::int64_t StoredReference::calls() const {
  for (const BaselinePtr& counted : {memory, time, nearest}) {
    if (counted && counted->memory.calls) {
      return *counted->memory.calls;
    }
  }
  return 0;
}

void StoredReference::judge_time(const std::vector<Timings>& processes, const Policy& policy,
                                 bool final_test, CaseResult& result) const {
  const std::vector<Rounds> rounds = rounds_by(processes, &Timings::rounds);
  if (time) {
    result.control = describe_control(choose_control(rounds, time->time, allow_replay));
    result.metrics = judge_clocks(processes, *time, allow_replay, policy, final_test);
    return;
  }
  Metric& raw = result.metrics.emplace_back(unjudged_time(metric::kTime, rounds, policy.advisory));
  if (nearest) {  // A time from another environment is shown, but decides nothing.
    raw.baseline = nearest->time.step_ns();
    raw.ratio = raw.current / *raw.baseline;
  }
}

}  // namespace perfgate
