#pragma once

// What a new baseline holds of its processes, and how many it needs.

#include "model/baseline.h"
#include "model/evidence.h"

namespace perfgate {

/// Has only what was measured: the times, the memory, the calls, the costs and the profiles. At
/// least two of the processes must have been timed.
Baseline summarise(Processes processes, const Policy& policy);

/// Whether so many of their calls have stalled that another must be watched, to tell the step's own
/// stalls and start-up from the machine's.
bool may_share_stalls_by_chance(Processes processes, double threshold);

/// Whether the next process is to take a cache curve.
bool wants_cache_curve(Processes processes);

/// The standard error of the baseline's least precise time, among those that gate.
double largest_error(const Baseline& baseline);
/// What that has to be under, for a check to confirm a slowdown of the threshold.
double wanted_error(const Baseline& baseline, const Policy& policy);
/// Whether it is, or nothing would come of that.
bool is_precise(const Baseline& baseline, const Policy& policy);

/// Whether these processes are enough for a baseline.
bool is_recorded(Processes processes, const Policy& policy, bool could_go_on);

}  // namespace perfgate
