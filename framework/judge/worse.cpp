#include "judge/worse.h"

#include "judge/calls.h"
#include "judge/clock_trial.h"
#include "judge/clocks.h"
#include "judge/costs.h"
#include "judge/counts.h"

namespace perfgate {
namespace {

bool gates(const MetricKind& kind, const Baseline& stored, const Policy& policy) {
  if (kind.gating != Gating::kClock) {
    const auto search = stored.settings.find("cudnn_benchmark");
    return kind.memory != &Memory::first_call_bytes || search == stored.settings.end() ||
           search->second != "on";
  }
  return !policy.advisory && !(stored.call_summary && stored.call_summary->slows) &&
         (kind.rounds != &Timings::rounds ||
          !events_miss_the_work(&stored.time, stored.find_clock(metric::kHostTime)));
}

}  // namespace

std::vector<Metric> compare_baselines(const Baseline& before, const Baseline& now,
                                      const Policy& policy) {
  // A recording has had all the processes that it will get.
  const std::int64_t enough = Evidence::kMostProcesses;
  std::vector<Metric> metrics;
  const auto add = [&](const MetricKind& kind, double was, double is, const Bound& bound,
                       bool is_alike) {
    const Metric metric{.name = kind.name,
                        .unit = kind.unit,
                        .shown_only = !gates(kind, before, policy),
                        .baseline = was,
                        .current = is,
                        .ratio = was > 0 ? std::optional(is / was) : std::nullopt};
    metrics.push_back(by_agreement(metric, {is, is_alike ? enough : 0}, bound, enough).metric);
  };
  for (const MetricKind& clock : clocks()) {
    const TimeBaseline* const stored = before.find_clock(clock.name);
    if (stored != nullptr && now.find_clock(clock.name) != nullptr) {
      const double was = stored->step_ns();
      const Bound ratios = time_bound(policy);
      add(clock, was, was * time_ratio(&before, now, clock.name),
          {was * ratios.limit, was * ratios.better}, true);
    }
  }
  const Metric time = metrics.at(before.host_time && now.host_time ? 1 : 0);  // The host's.
  if (before.call_summary && now.call_summary) {
    const CallChange change{*before.call_summary,
                            *now.call_summary,
                            enough,
                            time,
                            now.find_clock(time.name)->step_ns() / time.current,
                            policy.threshold};
    metrics.insert(metrics.end(), {judge_stalls(change).metric, judge_startup(change).metric});
  }
  for (const MetricKind& kind : kMetrics) {
    if (kind.cost && before.costs && now.costs) {
      metrics.push_back(judge_cost(kind, {*before.costs, *now.costs, enough, time, policy, true,
                                          drivers_differ(before.settings, now.settings)})
                            .metric);
    }
    const std::optional<double> was = kind.read(before.memory);
    const std::optional<double> is = kind.read(now.memory);
    if (kind.gates_on_growth() && was && is) {
      // A baseline that has seen fewer calls may have missed a peak that was always there.
      const bool is_alike =
          *is <= *was || before.memory.calls >= now.memory.calls || kind.scope == Scope::kCounts;
      add(kind, *was, *is, count_bound(kind, policy, *was, *was), is_alike);
    }
  }
  return metrics;
}

}  // namespace perfgate
