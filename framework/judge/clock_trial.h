#pragma once

// What the tests of a step's time have in common.

#include <algorithm>
#include <vector>

#include "judge/rules.h"
#include "judge/trial.h"

namespace perfgate {

/// One clock of one trial.
struct ClockTrial {
  ClockTrial(const Trial& whole, const MetricKind& clock);

  /// The replay if every process could run it, and otherwise the probes. It needs `stored`.
  [[nodiscard]] const Control& control() const;
  [[nodiscard]] double cache_loss(const Control& against) const;
  /// As in events_miss_the_work().
  [[nodiscard]] bool is_blind() const;
  [[nodiscard]] Metric blank(const char* name, double baseline_ns) const;

  const Trial* trial;
  const MetricKind* kind;
  const TimeBaseline* stored;  ///< Null if no time applies.
  std::vector<Rounds> rounds;  ///< Of each process.
};

/// Their parts of a case's share of false alarms.
IntervalTest main_test(const Trial& trial);
IntervalTest side_test(const Trial& trial);

std::vector<Reading> read_each(const std::vector<Rounds>& processes, const auto& read) {
  std::vector<Reading> readings(processes.size());
  std::ranges::transform(processes, readings.begin(), read);
  return readings;
}

/// Events round work that runs on other streams time only noise, and the other clocks decide.
bool events_miss_the_work(const TimeBaseline* events, const TimeBaseline* host);

}  // namespace perfgate
