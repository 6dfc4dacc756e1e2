#include "judge/overhead.h"

#include <limits>

#include "judge/clock_trial.h"
#include "judge/control.h"
#include "judge/processes.h"

namespace perfgate {

std::optional<Finding> judge_overhead(const Trial& trial) {
  const std::vector<Rounds> rounds = rounds_by(trial.timings, &Timings::rounds);
  if (!rounds.front().contains(series::kTwin)) {
    return std::nullopt;
  }
  const std::optional<double> most = trial.policy.max_overhead;
  Metric metric{.name = metric::kOverhead,
                .unit = Unit::kTimes,
                .shown_only = trial.shows_time_only || !most,
                .limit = most};
  if (const TimeBaseline* const stored = trial.reference.find_clock(metric::kTime);
      stored != nullptr && stored->series_ns.contains(series::kTwin)) {
    metric.baseline = stored->step_ns() / stored->series_ns.at(series::kTwin);
  }
  const auto readings = read_each(rounds, [](const Rounds& one) {
    return read_pair(one.at(series::kCase), one.at(series::kTwin));
  });
  const double limit = most.value_or(std::numeric_limits<double>::infinity());
  return by_interval(metric, estimate_paired(readings), {.limit = limit, .reference = limit},
                     side_test(trial));
}

}  // namespace perfgate
