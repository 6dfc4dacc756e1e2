#pragma once

// What several processes' first passes agree on. Noise only adds to a call's time, and seldom to
// the same call in every process.

#include <optional>
#include <string>
#include <vector>

#include "model/measurement.h"

namespace perfgate {

/// A process that has timed its calls. A share is what stalls add to the mean, as a fraction.
struct Watched {
  const CallTimes* times = nullptr;
  double stall_share = 0;
  double gross_share = 0;  ///< Of the stalls of over a whole call, which a neighbour seldom causes.
  double hidden_share = 0;  ///< Of those that no typical slice holds.
  double later_ns = 0;      ///< The typical time of its slices.
};
std::vector<Watched> watched_in(const std::vector<Measurement>& processes);

/// These need at least one process, and take the least that any saw on each call.
double share_on_same_calls(const std::vector<Watched>& watched, bool only_gross);
double startup_ns(const std::vector<Watched>& watched, bool only_gross = false);
/// The calmest process's hidden share, as far as the others bear it out.
double own_hidden_share(const std::vector<Watched>& watched);
std::ptrdiff_t count_slowing(const std::vector<Watched>& watched);

/// Empty if no process has timed its calls.
std::optional<CallSummary> summarise_calls(const std::vector<Measurement>& processes,
                                           double threshold);

/// Why the step has no one time, and what to do about it. Empty if it has one.
std::string describe_unsteady_step(const std::vector<Measurement>& processes, double threshold);

}  // namespace perfgate
