#pragma once

// The statistics of a time verdict. docs/method.md gives the reason for each choice.

#include <cstdint>
#include <vector>

#include "model/result.h"

namespace perfgate {

/// What one process (or one pair of processes) says about a ratio of times.
struct Reading {
  double log_ratio = 0;
  double sampling_variance = 0;  ///< From the spread of its own rounds.
  /// For each thing that the baseline is unsure of, the error that may come of the machine not
  /// being as it was when recorded. Processes that meet the same conditions share it, and only
  /// opposite conditions cancel it.
  std::vector<double> drifts{};
};

/// A logarithm of a ratio, with its uncertainty.
struct Estimate {
  double value = 0;
  double standard_error = 0;
  double degrees_of_freedom = 0;
  std::int64_t processes = 0;
};

/// Today's processes against the recorded ones, whose log ratios are `baseline`. Probes are
/// the control for `probe_share` of the time.
Estimate estimate_change(const std::vector<Reading>& readings, const std::vector<double>& baseline,
                         double probe_share = 0);
/// For readings that are ratios of two live subjects, and need no baseline.
Estimate estimate_paired(std::vector<Reading> readings);

/// The most processes that a case is given. A suspect is one that is estimated above half the
/// threshold.
std::int64_t max_processes(bool strict, bool suspect);

struct TimeTest {
  double threshold = 0;     ///< The slowdown that must be caught, as a fraction.
  double false_alarms = 0;  ///< The chance of a false `regressed`, over all tests together.
  bool final_test = false;
};

/// Fills in the verdict, ratio, interval, threshold and detectable effect. Before the final test,
/// `inconclusive` asks for another process.
Metric decide_time(const Estimate& estimate, const TimeTest& test);

/// The same for a hard limit: regressed once the ratio is confirmed above `1 + test.threshold`, and
/// a pass while it is estimated below that.
Metric decide_limit(const Estimate& estimate, const TimeTest& test);

}  // namespace perfgate
