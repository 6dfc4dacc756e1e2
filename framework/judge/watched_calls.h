#pragma once

// What several processes' first passes agree on. Noise only adds to a call's time, and seldom to
// the same call in every process.

#include <optional>
#include <vector>

#include "model/evidence.h"
#include "model/remark.h"

namespace perfgate {

/// A process that has timed its calls. A share is what stalls add to the mean, as a fraction.
struct Watched {
  const CallTimes* times = nullptr;
  double stall_share = 0;
  double hidden_share = 0;  ///< Of those that no typical slice holds.
  double later_ns = 0;      ///< The typical time of its slices.
};
std::vector<Watched> watched_in(Processes processes);
/// The one with the least stalls. It needs at least one.
Watched calmest(const std::vector<Watched>& watched);
/// How many found that the step slows from call to call.
std::ptrdiff_t count_slowing(const std::vector<Watched>& watched);

/// Empty if no process has timed its calls. A neighbour may have made the step `swing` times as
/// slow for a run of calls, so a run counts only beyond that, or where all processes have it.
std::optional<CallSummary> summarise_calls(Processes processes, double threshold, double swing = 1);
/// The summary's `sure_share` that is to be expected if each process's stalls fell at random.
double chance_share(const std::vector<Watched>& watched);

/// Why the step has no one time. Empty if it has one.
std::optional<Remark> find_unsteadiness(Processes processes, double threshold);

}  // namespace perfgate
