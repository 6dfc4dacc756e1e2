#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "judge/sequential.h"
#include "model/baseline.h"
#include "model/measurement.h"
#include "model/policy.h"
#include "model/result.h"

namespace perfgate {

/// The rounds of each process that has any by this clock, with the series that all of those have.
std::vector<Rounds> rounds_by(const std::vector<Timings>& processes, Rounds Timings::* clock);

/// The typical time of a series in each process.
std::vector<double> process_times(const std::vector<Rounds>& processes, const char* series_name);

/// Events round work that runs on other streams time only noise, and the other clocks decide.
bool events_miss_the_work(const Baseline& baseline);

/// The typical time of a series over several processes, as the device's clock read it.
double typical_ns(const std::vector<Timings>& processes, const char* series_name);

bool events_miss_the_work(double event_ns, double host_ns);

/// These divide the suite's false alarms. `share` is for a limit that is tested more than once.
TimeTest clock_test(const Timings& timings, const Policy& policy, bool final_test);
TimeTest limit_test(double margin, double share, const Policy& policy, bool final_test);
/// Where both stored times and pairs judge a case, one of them has only what is left over.
Policy for_second_test(Policy policy);

std::vector<Reading> read_each(const std::vector<Rounds>& processes, const auto& read) {
  std::vector<Reading> readings(processes.size());
  std::ranges::transform(processes, readings.begin(), read);
  return readings;
}

/// Names a decided ratio, and gives it the baseline's scale.
Metric in_nanoseconds(Metric metric, const char* name, double baseline_ns, const Policy& policy);

/// The case's time over its twin's, if it has one. It gates only where the policy has a limit.
std::optional<Metric> judge_overhead(const std::vector<Timings>& processes,
                                     std::optional<double> stored_overhead, const Policy& policy,
                                     bool final_test);

}  // namespace perfgate
