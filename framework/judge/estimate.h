#pragma once

// Turns what each process read into one ratio of times, with its uncertainty. docs/method.md has
// the formulas.

#include <cstdint>
#include <limits>
#include <vector>

namespace perfgate {

/// No process is taken to be more precise than this, nor any number of pairs whose code stays in
/// place: two builds of one source differ by as much.
inline constexpr double kLeastSpread = 0.003;

/// What one process (or one pair of processes) says about a ratio of times.
struct Reading {
  double log_ratio = 0;
  double sampling_variance = 0;  ///< From the spread of its own rounds.
  /// For each thing that the baseline is unsure of, the error that may come of the machine not
  /// being as it was when recorded. Processes that meet the same conditions share it, and only
  /// opposite conditions cancel it.
  std::vector<double> drifts{};
  bool is_reversed = false;  ///< Every second pair is set up in the other order.
};

/// A logarithm of a ratio, with its uncertainty.
struct Estimate {
  double value = 0;
  double standard_error = 0;
  double degrees_of_freedom = 0;
  std::int64_t processes = 0;
  double drift = 0;  ///< The part of the error that comes of the readings' drifts.
  /// What its standard error would be if its processes scattered as widely as any step's do.
  double widest_error = std::numeric_limits<double>::infinity();

  /// By how much it is too high, at most, but for a chance of `tail`.
  [[nodiscard]] double margin(double tail) const;
};

/// The error that all of today's processes share against a baseline, however many there are. Probes
/// are the control for `probe_share` of the time.
double drift_floor(double probe_share);

/// Today's processes against the recorded ones, whose log ratios are `baseline`.
Estimate estimate_change(const std::vector<Reading>& readings, const std::vector<double>& baseline,
                         double probe_share = 0);
/// For readings that are ratios of two live subjects, and need no baseline. `moved_share` of them
/// each had the code in another place.
Estimate estimate_paired(std::vector<Reading> readings, double moved_share = 0);

}  // namespace perfgate
