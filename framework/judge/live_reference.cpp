#include <cmath>

#include "judge/cause.h"
#include "judge/control.h"
#include "judge/gpu_notes.h"
#include "judge/reference.h"
#include "judge/summary.h"
#include "judge/time_metrics.h"

namespace perfgate {
namespace {

/// A step with two speeds can meet the kinder ones in its first pairs, which then agree by chance.
bool is_too_early(const Metric& passed, std::size_t pairs, double likely_spread) {
  constexpr std::size_t kEnoughPairs = 5;
  constexpr double kStandardErrors = 2.6;
  const double margin = kStandardErrors * likely_spread / std::sqrt(static_cast<double>(pairs));
  return pairs < 2 ||
         (pairs < kEnoughPairs && std::log(*passed.ratio) + margin > std::log1p(*passed.threshold));
}

}  // namespace

std::optional<TimeSummary> LiveReference::summary() const {
  if (timings.empty()) {
    return std::nullopt;
  }
  const bool has_twin = timings.front().rounds.contains(series::kTwin);
  return TimeSummary{typical_ns(timings, series::kCase),
                     has_twin ? std::optional(typical_ns(timings, series::kTwin)) : std::nullopt,
                     profile,
                     average_kernels(timings),
                     std::nullopt,
                     calls,
                     own_wait_share(timings)};
}

void LiveReference::judge_time(const std::vector<Timings>& processes, const Policy& policy,
                               bool final_test, CaseResult& result) const {
  result.control = kBaseBuildControl;
  std::vector<Metric>& metrics = result.metrics;
  for (const MetricKind& clock : clocks()) {
    std::vector<Reading> readings;
    for (std::size_t pair = 0; pair < processes.size(); ++pair) {
      const Rounds& now = processes[pair].*clock.rounds;
      const Rounds& before = timings[pair].*clock.rounds;
      // A trace of kernels can go missing on one side.
      if (!now.empty() && !before.empty() &&
          now.at(series::kCase).size() == before.at(series::kCase).size()) {
        readings.push_back(read_pair(now.at(series::kCase), before.at(series::kCase)));
      }
    }
    if (readings.empty()) {
      continue;
    }
    const Metric decided =
        decide_time(estimate_paired(readings), clock_test(processes.front(), policy, final_test));
    const auto base_times = process_times(rounds_by(timings, clock.rounds), series::kCase);
    metrics.push_back(in_nanoseconds(decided, clock.name, central_mean(base_times), policy));
    if (decided.verdict == Verdict::kPass && !final_test &&
        is_too_early(decided, readings.size(), likely_spread)) {
      metrics.back().verdict = Verdict::kInconclusive;
    }
    metrics.back().baseline_samples = base_times;
    metrics.back().samples = process_times(rounds_by(processes, clock.rounds), series::kCase);
    if (clock.rounds == &Timings::host_rounds) {
      metrics.front().shown_only |=
          events_miss_the_work(*metrics.front().baseline, *metrics.back().baseline);
    }
  }
}

}  // namespace perfgate
