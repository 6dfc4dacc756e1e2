#include "judge/time_metrics.h"

#include <algorithm>
#include <cmath>

#include "judge/control.h"
#include "judge/sequential.h"
#include "judge/summary.h"

namespace perfgate {
namespace {

constexpr double kSuiteFalseAlarms = 0.01;
/// The parts of a case's false alarms. The backstop and the overhead limit each have the second.
constexpr double kClocksShare = 0.8;
constexpr double kLimitShare = 0.05;
constexpr std::int64_t kSecondTestsInOne = 9;

TimeTest make_test(double threshold, double share, const Policy& policy, bool final_test) {
  const auto cases = static_cast<double>(std::max<std::int64_t>(policy.suite_size, 1));
  return {threshold, kSuiteFalseAlarms * share / cases, final_test};
}

}  // namespace

TimeTest limit_test(double margin, double share, const Policy& policy, bool final_test) {
  return make_test(margin, kLimitShare * share, policy, final_test);
}

TimeTest clock_test(const Timings& timings, const Policy& policy, bool final_test) {
  const auto count = static_cast<double>(timings.host_rounds.empty() ? 1 : clocks().size());
  return make_test(policy.threshold, kClocksShare / count, policy, final_test);
}

Policy for_second_test(Policy policy) {
  policy.suite_size = std::max<std::int64_t>(policy.suite_size, 1) * kSecondTestsInOne;
  return policy;
}

bool events_miss_the_work(double event_ns, double host_ns) { return event_ns < host_ns / 2; }

Metric in_nanoseconds(Metric metric, const char* name, double baseline_ns, const Policy& policy) {
  metric.name = name;
  metric.unit = Unit::kNanoseconds;
  metric.shown_only = policy.advisory;
  metric.baseline = baseline_ns;
  metric.current = baseline_ns * *metric.ratio;
  return metric;
}

std::vector<Rounds> rounds_by(const std::vector<Timings>& processes, Rounds Timings::* clock) {
  std::vector<Rounds> all;
  for (const Timings& process : processes) {
    if (!(process.*clock).empty()) {
      all.push_back(process.*clock);
    }
  }
  for (Rounds& rounds : all) {
    std::erase_if(rounds, [&](const auto& entry) {
      return !std::ranges::all_of(all,
                                  [&](const Rounds& one) { return one.contains(entry.first); });
    });
  }
  return all;
}

std::vector<double> process_times(const std::vector<Rounds>& processes, const char* series_name) {
  std::vector<double> times;
  times.reserve(processes.size());
  for (const Rounds& rounds : processes) {
    times.push_back(central_mean(rounds.at(series_name)));
  }
  return times;
}

double typical_ns(const std::vector<Timings>& processes, const char* series_name) {
  return central_mean(process_times(rounds_by(processes, &Timings::rounds), series_name));
}

bool events_miss_the_work(const Baseline& baseline) {
  return baseline.host_time &&
         events_miss_the_work(baseline.time.step_ns(), baseline.host_time->step_ns());
}

std::optional<Metric> judge_overhead(const std::vector<Timings>& processes,
                                     std::optional<double> stored_overhead, const Policy& policy,
                                     bool final_test) {
  if (!processes.front().rounds.contains(series::kTwin)) {
    return std::nullopt;
  }
  const auto readings = read_each(rounds_by(processes, &Timings::rounds), [](const Rounds& one) {
    return read_pair(one.at(series::kCase), one.at(series::kTwin));
  });
  const double limit = policy.max_overhead.value_or(std::numeric_limits<double>::infinity());
  const Metric decided =
      decide_limit(estimate_paired(readings), limit_test(limit - 1, 1, policy, final_test));
  return Metric{.name = metric::kOverhead,
                .unit = Unit::kTimes,
                .verdict = decided.verdict,
                .shown_only = policy.advisory || !policy.max_overhead,
                .baseline = stored_overhead,
                .current = *decided.ratio,
                .low = decided.low,
                .high = decided.high,
                .limit = policy.max_overhead};
}

}  // namespace perfgate
